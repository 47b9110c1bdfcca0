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


def test_a_worker_reloads_a_model_that_holds_a_cells_transformer(tmp_path):
    notebook = """
import sys
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from methods.registry import Entry

class Halve(TransformerMixin, BaseEstimator):
    fit, transform = lambda self, X, y: self, lambda self, X: X / 2

sys.stdout.buffer.write(Entry.of(make_pipeline(Halve(), GaussianNB())).locator)
"""
    worker = """
import sys, pathlib
from methods import contract, planted, registry

method = registry.load(sys.stdin.buffer.read())
train, validation, test = planted.split(planted.planted())
fitted, loaded = (method({}, contract.Context()) for _ in "12")
fitted.fit(train, validation)
fitted.save(folder := pathlib.Path(sys.argv[1]))
loaded.load(folder)
print((fitted.predict_proba(test.patients) == loaded.predict_proba(test.patients)).all())
"""
    locator = subprocess.check_output([sys.executable, "-c", notebook])
    assert (
        subprocess.check_output([sys.executable, "-c", worker, tmp_path], input=locator)
        == b"True\n"
    )
