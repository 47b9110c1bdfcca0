"""No result outlives a change to the code or the files that made it."""

import json
import shutil
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from bench import api
from bench.store.dependencies import OUTPUT, Dependency, append, changed_files, content_digest
from bench.store.folder import RunFolder
from bench.store.load import load_run
from methods import registry
from protocols.code import CodeReader
from protocols.errors import InputError
from tests.bench.clinic import train, visits, write_cohort

METHOD = """
import json, sys
from pathlib import Path
import numpy as np
from safetensors.numpy import load_file, save_file
from methods.contract import Method

HERE = Path(__file__).parent

class Signed(Method):
    def fit(self, train, validation):
        (HERE / "log.txt").write_text(str(train.patients.ids[0]))

    def predict_proba(self, patients):
        sys.path.append(str(HERE.parent / "elsewhere"))
        import far_away
        sign = far_away.SIGN * json.loads((HERE / "config.json").read_text())
        sign *= load_file(HERE / "weights" / "w.safetensors")["sign"][0]
        sign *= (-1) ** ((HERE / "flip").exists() + len(list(HERE.glob("flips/*"))))
        if not (HERE / "made.safetensors").exists():
            save_file({"sign": np.ones(1)}, HERE / "made.safetensors")
        ill = 1 / (1 + np.exp(sign * (patients.scales.values[patients.last, 0] - 23)))
        return np.column_stack([1 - ill, ill])

    def save(self, folder): ...
    def load(self, folder): ...
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for folder in ("code/weights", "code/flips", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "code" / "signed.py").write_text(METHOD)
    (tmp_path / "code" / "config.json").write_text("1")
    (tmp_path / "elsewhere" / "far_away.py").write_text("SIGN = 1")
    save_file({"sign": np.ones(1)}, tmp_path / "code" / "weights" / "w.safetensors")
    write_cohort(tmp_path)
    return tmp_path


def test_whatever_a_fit_read_sets_its_row_aside_and_is_fitted_again(project):
    method, run = f"{project}/code/signed.py:Signed", RunFolder(project / "run")

    def auc(**options):
        fits, board = train(method, project / "cohort.toml", run.root, **options)
        return fits, round(board.leaderboard.roc_auc_mean[0])

    def reason():
        return load_run(run).run.skipped.get("Signed", "current")

    assert [auc(), auc(), reason()] == [(5, 1), (0, 1), "current"]
    (project / "elsewhere" / "far_away.py").write_text("SIGN = 1  # a comment")
    assert reason() == "current"
    for file, edit in {
        "elsewhere/far_away.py": lambda path: path.write_text("SIGN = -1"),
        "code/config.json": lambda path: path.write_text("-1"),
        "code/weights/w.safetensors": lambda path: save_file({"sign": -np.ones(1)}, path),
        "code/signed.py": lambda path: path.write_text(METHOD + "EDITED = True"),
    }.items():
        before = (project / file).read_bytes()
        edit(project / file)
        assert (project / file).name in reason()
        (project / file).write_bytes(before)

    for new, named in {"code/flip": "flip", "code/flips/one": "flips"}.items():
        (project / new).touch()
        assert f"since {named} changed" in reason()
        (project / new).unlink()
    moved = shutil.copytree(project, project.with_name("copy"))
    (moved / "code" / "config.json").write_text("-1")
    assert "Signed" in load_run(RunFolder(moved / "run")).run.skipped

    (project / "code" / "config.json").write_text("-1")
    new = write_cohort(project / "new", visits(seed=1, prefix="new-"))
    with pytest.raises(InputError, match=r"config\.json changed"):
        api.predict(run.root, new, project / "new.csv", methods=method)
    assert [auc(), auc(refit=["Signed"]), auc()] == [(5, 0), (5, 0), (0, 0)]
    assert str(project) not in (run.root / "run.json").read_text()
    assert json.loads((run.root / "run.json").read_text())["rows"]["Signed"]["generation"] == 2


def test_dependencies_move_with_their_method_and_outputs_are_none(tmp_path):
    old, new, record = tmp_path / "old", tmp_path / "new", tmp_path / "record.jsonl"
    old.mkdir()
    for name in ("config", "counter"):
        (old / name).write_text("1")
        append(
            record, Dependency(str(old / name), content_digest(old / name), "/", str(old), "/run")
        )
    append(record, Dependency(str(old / "counter"), OUTPUT, "/", str(old), "/run"))
    (old / "counter").write_text("2")
    assert changed_files(record) == []
    old.rename(new)
    assert changed_files(record) == changed_files(record, new, missing=True) == []
    (new / "config").write_text("22")
    assert changed_files(record, new) == ["config"]
    (new / "config").unlink()
    assert (changed_files(record, new), changed_files(record, new, missing=True)) == (
        [],
        ["config"],
    )


def test_two_methods_of_one_file_or_of_one_name_never_share_a_key(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = """
from sklearn.naive_bayes import GaussianNB
from methods.wrap import from_estimator
A, B = (from_estimator(GaussianNB(var_smoothing=n)) for n in (1, 2))
"""
    for version in ("one", "two"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "net.py").write_text(f"{source}VERSION = {version!r}")
    locators = [f"{tmp_path}/{name}" for name in ("one/net.py:A", "one/net.py:B", "two/net.py:A")]
    entries = [registry.select([locator])[0] for locator in locators]
    reached = [entry.reach(CodeReader()) for entry in entries]
    assert len({reach.user_fingerprint for reach in reached}) == 3
    assert [[m.path.parent.name for m in reach.theirs] for reach in reached] == [
        ["one"],
        ["one"],
        ["two"],
    ]
