"""A folder that release 0.1.0 preprocessed gives the same volumes, and is not redone."""

import hashlib
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from bench.datasets.read import read_dataset
from bench.imaging.attach import attach_volumes
from bench.imaging.preprocessing import resume
from bench.imaging.preprocessing.batch import preprocess_scans
from bench.imaging.preprocessing.ledger import read_outcomes
from protocols.errors import InputError
from tests.bench.imaging.preprocessing.downloads import adni_nifti

RELEASED_PIPELINE = (1, "1.0.20260724", "1.0.2", "2.6.0")


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as tar:
        wanted = [member for member in tar if member.name.startswith(("preprocessed/", "new/"))]
        tar.extractall(tmp_path, wanted, filter="data")
    monkeypatch.chdir(tmp_path)


def test_images_gives_the_volumes_that_the_release_did():
    cohort = attach_volumes(
        read_dataset(Path("new/ADNIMERGE.csv")), Path("preprocessed"), Path("c")
    )
    mri = cohort.patients.mri
    assert mri.digest == "6d97cf4856ebffb329846ca84a1a001c64311c5314ddf9e267fd740a7850e7d6"
    assert hashlib.sha256(mri.open().tobytes()).hexdigest().startswith("417f7c5b55a04734")
    assert mri.available.nonzero()[0].tolist() == [168, 175]


def test_its_reports_are_updated_except_the_one_that_was_edited(tmp_path):
    out = Path("preprocessed")
    manifest, table = (out / "scans.csv").read_text(), (out / "qc.csv").read_text() + "checked\n"
    (out / "qc.csv").write_text(table)
    adni_nifti(tmp_path / "more", "Localizer", 9)
    with pytest.raises(InputError, match="No scan is usable"):
        preprocess_scans(tmp_path / "more", out)
    assert [file.name for file in out.glob("*.new.*")] == ["qc.new.csv"]
    assert ((out / "scans.csv").read_text(), (out / "qc.csv").read_text()) == (manifest, table)
    assert "Scans found: 3" in (out / "qc.html").read_text("utf-8")


class NoPool:
    def submit(self, work, job):
        raise LookupError("redone")


@pytest.mark.parametrize(
    ("modality", "key"), [("mri", "f012bf2b1f2d288dcc09"), ("pet", "df26b6a13498d1a4a495")]
)
def test_finished_scans_are_kept_until_the_pipeline_changes(modality, key, monkeypatch):
    """An archive cannot keep a ctime, so the keys are those that the release gave these stamps."""
    monkeypatch.setattr(resume, "stamps", lambda _: [("scan", 1, 2, 3)])
    monkeypatch.setattr(resume, "PIPELINE", RELEASED_PIPELINE)
    out = Path("preprocessed")
    mri = read_outcomes(out)[0]
    scan = replace(mri.scan, files=(Path("scan"),), modality=modality)
    record = out / "qc" / f"{scan.name}.json"
    record.write_text(key + record.read_text()[len(key) :])
    (out / modality).mkdir(exist_ok=True)
    (out / mri.scan.volume).rename(out / scan.volume)
    target = mri if modality == "pet" else None

    assert resume.process_or_reuse(scan, target, out, NoPool()) == mri.result
    monkeypatch.setattr(resume, "PIPELINE", (2, *RELEASED_PIPELINE[1:]))
    with pytest.raises(LookupError, match="redone"):
        resume.process_or_reuse(scan, target, out, NoPool())
