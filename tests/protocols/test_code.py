import importlib
import sys
from pathlib import Path

import pytest

from bench import api
from methods import registry
from protocols.code import ROOT, CodeReader
from protocols.errors import InputError
from tests.bench.clinic import write_cohort

MAIN = """
from methods.estimator import Logistic

class Mine(Logistic):
    def estimator(self):
        from my_layers import block
"""


@pytest.fixture(autouse=True)
def own_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_two_methods_cannot_silently_share_a_helper(tmp_path):
    for version in ("one", "two"):
        (tmp_path / version).mkdir()
        (tmp_path / version / f"{version}.py").write_text(MAIN)
        (tmp_path / version / "my_layers.py").write_text(f"block = {version!r}")
    CodeReader().reach(registry.load(f"{tmp_path}/one/one.py:Mine"))
    with pytest.raises(InputError, match="import my_layers"):
        CodeReader().reach(registry.load(f"{tmp_path}/two/two.py:Mine"))


def test_a_lazily_imported_neighbour_counts_and_an_unrelated_file_does_not(tmp_path):
    (tmp_path / "main.py").write_text(MAIN)
    method = registry.load(f"{tmp_path}/main.py:Mine")

    def after_writing(name, text):
        (tmp_path / name).write_text(text)
        importlib.invalidate_caches()
        return CodeReader().reach(method).fingerprint

    first = after_writing("my_layers.py", "block = 1")
    assert after_writing("notes.py", "x = 1") == first
    assert after_writing("my_layers.py", "block = 2") != first


def test_an_installed_method_joins_through_its_entry_point(tmp_path, monkeypatch):
    (tmp_path / "plugged.py").write_text(
        "from methods.estimator import Logistic\nclass Mine(Logistic): ..."
    )
    (metadata := tmp_path / "plugged-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: plugged\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[dementia_bench.methods]\nmine = plugged:Mine\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert [entry.locator for entry in registry.select(["Mine", "lr"])] == ["lr", "plugged:Mine"]
    run = api.run("Mine", "staging5fold", data=write_cohort(tmp_path), out=tmp_path / "run", jobs=1)
    assert run.leaderboard.set_index("method").roc_auc_mean["Mine"] > 0.75


def test_a_users_comments_docstrings_and_layout_do_not_count(tmp_path):
    def after_writing(text):
        (tmp_path / "main.py").write_text(text)
        return CodeReader().reach(registry.load(f"{tmp_path}/main.py:Mine")).fingerprint

    first = after_writing(MAIN)
    documented = MAIN.replace("(Logistic):", '(\n  Logistic\n):  # why\n    """What it is."""')
    assert after_writing(f'"""A module."""\n{documented}') == first
    assert after_writing(MAIN.replace("block", "other")) != first


@pytest.mark.parametrize(
    ("file", "old", "new", "refitted"),
    [
        ("methods/contract.py", 'class Context:\n    """', 'class Context:  # c\n    """X', set()),
        ("methods/families/boosting.py", "REPORT_EVERY = 10", "REPORT_EVERY = 9", {"xgb"}),
        ("methods/neural/training/optimiser.py", "eps=1e-8", "eps=1e-7", {"at_attn"}),
        ("methods/vectors/scaling.py", "np.nanmedian", "np.nanmean", {"lr", "xgb", "at_attn"}),
    ],
)
def test_an_edit_of_ours_refits_only_the_methods_that_run_it(monkeypatch, file, old, new, refitted):
    def fingerprints():
        reader, methods = CodeReader(), registry.built_in()
        return {n: reader.reach(methods[n]).fingerprint for n in ("prior", "lr", "xgb", "at_attn")}

    before, read = fingerprints(), Path.read_bytes
    assert old in (ROOT / file).read_text()
    monkeypatch.setattr(
        Path,
        "read_bytes",
        lambda path: (
            read(path).replace(old.encode(), new.encode()) if path == ROOT / file else read(path)
        ),
    )
    assert {name for name, after in fingerprints().items() if after != before[name]} == refitted


def test_a_file_may_try_a_relative_import_first(tmp_path):
    tries = "try:\n    from . import my_layers\nexcept ImportError:\n    import my_layers\n"
    (tmp_path / "main.py").write_text("def later():\n " + tries.replace("\n", "\n ") + MAIN)
    (tmp_path / "my_layers.py").write_text("block = 1")
    importlib.invalidate_caches()
    reach = CodeReader().reach(registry.load(f"{tmp_path}/main.py:Mine"))
    assert {module.path.name for module in reach.theirs} == {"main.py", "my_layers.py"}
