from pathlib import Path

import pytest

from methods.conformance import check_method
from methods.registry import load

ROOT = Path(__file__).parents[2]
EXAMPLES = [("extra_trees.py", "ExtraTrees", 10), ("my_net.py", "MyNet", 30)]


@pytest.mark.parametrize(("file", "name", "lines"), EXAMPLES)
def test_an_example_is_short_conforms_and_is_what_the_manual_shows(file, name, lines):
    path = ROOT / "examples" / file
    assert len(path.read_text().splitlines()) <= lines
    assert [check for check in check_method(load(f"{path}:{name}")) if not check.passed] == []
    assert path.read_text() in (ROOT / "docs" / "own-method.md").read_text()
