"""What `bench preprocess` does to an output folder that was damaged, edited or interrupted."""

import errno
import os
from concurrent.futures import Future

import numpy as np
import pandas as pd
import pytest

from bench.imaging.nifti import read_volume
from bench.imaging.preprocessing import batch, quality, work
from bench.imaging.preprocessing.geometry import MniScan
from protocols.errors import InputError
from tests.bench.imaging.preprocessing.downloads import adni_file
from tests.bench.imaging.studies import noise, save


class InlinePool:
    size = 1

    def __init__(self, environments, data):
        self.data = data

    def submit(self, function, job):
        future = Future()
        future.set_result(function(job, self.data))
        return future

    def close(self):
        pass


def add_scan(source, number, seed=None, name="MPRAGE"):
    file = adni_file(source, name, number, "2012-01-01", f"999_S_{4000 + number}")
    return save(file, noise(number if seed is None else seed, (16, 16, 16)))


@pytest.fixture
def out(tmp_path, monkeypatch):
    """Two inputs' scans. Registration is left out, which makes a run take milliseconds."""
    monkeypatch.setattr(batch, "LocalPool", InlinePool)
    monkeypatch.setattr(work, "align_t1", lambda s, *_: MniScan(s.values, s.values != 0, []))
    monkeypatch.setattr(work, "align_pet", work.align_t1)
    monkeypatch.setattr(quality, "scores", lambda *_: {"dice": 1.0})
    monkeypatch.setattr(quality, "draw", draw)
    for number, source in enumerate(("first", "second"), 1):
        add_scan(tmp_path / source, number)
        batch.preprocess_scans(tmp_path / source, tmp_path / "out")
    return tmp_path / "out"


def draw(scan, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(scan.values[0, 0].tobytes())


def again(out):
    return batch.preprocess_scans(out.parent / "second", out)


def results(out):
    return {file: file.read_bytes() for file in [out / "scans.csv", *out.glob("mri/*")]}


@pytest.mark.parametrize("file", ["mri/*4002*", "qc/*4002*.json", "qc/outcomes.json"])
@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-99] + b"\xff" * 99]
)
def test_a_damaged_file_is_rebuilt_and_no_scan_is_lost(out, file, damage):
    before, path = results(out), next(out.glob(file))
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    for _ in range(2):
        again(out)
        assert results(out) == before
        assert path.read_bytes() != damaged


def test_edited_reports_and_added_files_are_kept(out, capsys):
    theirs = {name: (out / name).read_text() + "mine\n" for name in ("scans.csv", "qc.csv")}
    theirs |= {"notes.txt": "a", "mri/mine.nii.gz": "b", "qc/mine.json": "c"}
    for name, text in theirs.items():
        (out / name).write_text(text)
    add_scan(out.parent / "second", 3)
    again(out)
    assert {name: (out / name).read_text() for name in theirs} == theirs
    assert len(pd.read_csv(out / "scans.new.csv")) == 3
    assert "scans.new.csv" in capsys.readouterr().err


def test_an_edited_volume_is_used_until_its_scan_changes_and_is_then_kept_aside(out, capsys):
    volume = next(out.glob("mri/*4002*"))
    add_scan(out.parent / "second", 2, seed=7)
    again(out)
    assert not list(out.rglob("*kept*"))
    edited = save(volume, noise(0)).read_bytes()
    again(out)
    assert volume.read_bytes() == edited
    add_scan(out.parent / "second", 2, seed=8)
    again(out)
    (kept,) = out.rglob("*kept*")
    assert kept.read_bytes() == edited
    assert kept.name in capsys.readouterr().err
    assert np.allclose(read_volume(volume)[0], noise(8, (16, 16, 16)), atol=0.1)


def test_a_killed_runs_drafts_are_removed(out):
    for draft in (".partial-qc.html", "mri/.partial-gone.nii.gz", "qc/.partial-gone.json"):
        (out / f"{draft}-{'0' * 32}").mkdir()
    again(out)
    assert not list(out.rglob(".partial*"))


def test_a_read_only_folder_gets_a_message(out, monkeypatch):
    def refuse(path, *_, mkdir=os.mkdir):
        if ".partial" in str(path):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        mkdir(path)

    monkeypatch.setattr(os, "mkdir", refuse)  # Permissions would not stop root.
    with pytest.raises(InputError, match=r"Cannot write to --out .*Permission denied"):
        again(out)


@pytest.mark.parametrize("name", ["MPRAGE", "Co-registered,_Averaged"])
def test_one_scan_under_two_patients_is_refused_by_name(out, name):
    one, copy = (add_scan(out.parent / "second", number, 9, name) for number in (3, 4))
    with pytest.raises(InputError, match="two patients") as refusal:
        again(out)
    assert str(one) in str(refusal.value)
    assert str(copy) in str(refusal.value)
    copy.unlink()
    again(out)
    assert len(pd.read_csv(out / "scans.csv")) == 3


@pytest.mark.parametrize(
    ("link", "target"),
    [("second/link", "out"), ("second/link", "out/mri"), ("out/pet", "second")],
)
def test_an_output_that_meets_the_input_through_a_link_is_refused(out, link, target):
    (out.parent / link).symlink_to(out.parent / target)
    with pytest.raises(InputError, match="overlaps the input"):
        again(out)
