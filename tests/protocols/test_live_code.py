import subprocess
import sys

CELL = """
import numpy as np
from methods import registry
from methods.estimator import Logistic
from protocols.code import CodeReader

{before}
WEIGHTS = np.arange({size})
NAMES = {{"a", "b", "c"}}

def helper(x):
    {doc}
    return x * {factor} + WEIGHTS.sum() + len(NAMES)

class Mine(Logistic):
    {doc}
    def predict_proba(self, patients):
        return helper(super().predict_proba(patients))

print(registry.Entry.of(Mine).reach(CodeReader()).fingerprint)
"""


def cell(before="", size=3, doc='"""Why."""', factor=1):
    return CELL.format(before=before, size=size, doc=doc, factor=factor)


def test_a_cells_class_is_keyed_by_its_code_and_values_in_any_session():
    def run(*cells):
        return subprocess.check_output([sys.executable, "-c", "\n".join(cells)], text=True).split()

    first, again, reworded, edited, other_data = run(
        cell(),
        cell("# moved\n\nUNUSED = 1"),
        cell(doc='"""Other."""'),
        cell(factor=2),
        cell(size=4),
    )
    assert [first] * 3 == [again, reworded, *run(cell())]
    assert len({first, edited, other_data}) == 3
