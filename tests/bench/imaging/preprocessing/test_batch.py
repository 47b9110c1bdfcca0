"""A small made-up ADNI download, through `bench preprocess` and `bench run`."""

import os
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest

from bench.cli import preprocess as command
from bench.datasets.simulation import simulate, write_simulation
from bench.imaging.nifti import write_volume
from bench.imaging.preprocessing.batch import preprocess_scans
from bench.imaging.preprocessing.report import write_report
from bench.imaging.preprocessing.scan import Assessment, Outcome, Scan
from bench.imaging.simulation.phantom import simulated_volumes
from protocols.errors import InputError
from tests.bench.clinic import bench
from tests.bench.imaging.preprocessing.downloads import adni_file, adni_nifti

PATIENTS = 21


def stamps(folder, pattern="**/*"):
    return {path: path.stat().st_mtime_ns for path in folder.glob(pattern)}


@pytest.fixture(scope="module")
def download(tmp_path_factory):
    """Each patient's first MRI. The first patient also has a PET and three unusable MRI."""
    root = tmp_path_factory.mktemp("download")
    source, out = root / "download", root / "out"
    simulation = simulate(patients=200)
    table = simulation.table.assign(patient=simulation.table["RID"].astype(str))
    last = table[table["M"] <= 72].dropna(subset="DX").groupby("patient")[["PTID", "DX"]].last()
    scans = simulation.scans.query("modality == 'mri' and scheduled == 0").join(last, "patient")
    scans = scans.groupby("DX").tail(PATIENTS // 3)  # Those who entered after ADNI1.
    scans = pd.concat([scans, scans[:1].assign(modality="pet")], ignore_index=True)
    for scan, volume in zip(
        scans.itertuples(), simulated_volumes(scans, (48, 56, 48), 0), strict=True
    ):
        name = "MPRAGE_Repeat" if scan.modality == "mri" else "Co-registered,_Averaged"
        file = adni_file(source, name, 100 + scan.Index, f"{scan.date:%F}", scan.PTID)
        write_volume(file, volume, simulated=True)
    first = {"date": f"{scans['date'][0]:%F}", "patient": scans["PTID"][0]}
    adni_file(source, "MPRAGE", 1, **first).write_text("cut short")
    adni_nifti(source, "MPRAGE", 2, **first)
    adni_nifti(source, "MPRAGE_ND", 3, **first)
    listed = root / "MRIQC.csv"
    listed.write_text("image_id,MagneticFieldStrength\n1,3\n2,1.5\n100,3\n")

    before = stamps(source)
    options = ("preprocess", source, "--out", out, "--list", listed, "--jobs", 1)
    assert bench(*options) == 0
    assert stamps(source) == before
    data = write_simulation(simulation, root / "tables", "adnimerge")
    return SimpleNamespace(source=source, out=out, options=options, data=data)


def test_every_scan_is_accounted_for(download):
    table = pd.read_csv(download.out / "qc.csv", index_col="image_id")
    assert table["status"].value_counts().to_dict() == {
        "done": PATIENTS + 1,
        "left out": 2,
        "set aside": 1,
    }
    assert table.index[0] == 1
    assert "damaged" in table["reason"][1]
    assert table["reason"][[2, 3]].tolist() == ["Not 3 T", "Another scan of its visit is preferred"]
    listed = pd.read_csv(download.out / "scans.csv")["file"]
    assert {download.out / file for file in listed} == set(download.out.rglob("*.nii.gz"))


def test_the_output_gives_a_leaderboard(download, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status = bench(
        *("run", "--methods", "history_lr", "--protocol", "adni5fold", "--preset", "quick"),
        *("--data", download.data, "--images", download.out, "--out", "run", "--jobs", 1),
    )
    assert status == 0
    assert pd.read_csv("run/folds.csv")["patient"].nunique() == PATIENTS
    assert pd.read_csv("run/leaderboard.csv")["method"].tolist() == ["history_lr"]
    record = (tmp_path / "run/run.json").read_text()
    assert "MRI volumes 24x28x24" in record
    assert f"MRI volumes of unknown field strength, kept: {PATIENTS - 1}" in record


def test_a_second_run_redoes_only_what_is_lost_or_changed(download):
    before = stamps(download.out, "*/*.nii.gz")
    table = pd.read_csv(download.out / "qc.csv", index_col="image_id")
    lost, changed = (download.out / table["file"][image] for image in (101, 102))
    lost.unlink()
    file = next(download.source.rglob("*_I102.nii"))
    written = file.stat()
    file.write_bytes(file.read_bytes())
    os.utime(file, ns=(written.st_atime_ns, written.st_mtime_ns))  # As unpacking may.
    assert bench(*download.options) == 0
    after = stamps(download.out, "*/*.nii.gz")
    assert {file for file in before if before[file] != after[file]} == {lost, changed}


def test_a_scan_that_could_not_be_read_leaves_no_record_to_resume_from(download):
    records = {file.stem for file in download.out.glob("qc/*.json")} - {"outcomes"}
    assert records == {file.stem for file in download.out.glob("qc/*.jpg")}


def test_another_source_adds_to_the_folder_and_a_useless_one_is_refused(download, tmp_path):
    out = shutil.copytree(download.out, tmp_path / "out")
    adni_nifti(tmp_path / "more", "Localizer", 9)
    with pytest.raises(InputError, match=r"(?s)No scan is usable.*Neither T1 nor FDG"):
        preprocess_scans(tmp_path / "more", out)
    assert len(pd.read_csv(out / "scans.csv")) == PATIENTS + 1
    assert 9 in pd.read_csv(out / "qc.csv")["image_id"].tolist()


def test_the_page_is_worst_first_and_names_stay_text(tmp_path):
    results = {
        "good": Assessment("done", scores={"dice": 0.96, "contrast": 0.7}),
        "=<script>": Assessment("set aside", "<b>bad"),
        "poor": Assessment("done", scores={"dice": 0.905, "contrast": 0.8}),
        "middling": Assessment("done", scores={"uptake": 0.55}),
    }
    scans = [Scan(tmp_path / name, (), "nifti", name, "mri") for name in results]
    write_report(tmp_path, [*map(Outcome, scans, results.values())])
    page = (tmp_path / "qc.html").read_text(encoding="utf-8")
    places = [page.index(f"<h2>{name}") for name in ("=&lt;script", "poor", "middling", "good")]
    assert places == sorted(places)
    assert "<script" not in page
    assert "<b>bad" not in page
    assert pd.read_csv(tmp_path / "qc.csv")["description"][0] == "'=<script>"


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("in", "in/out", "overlaps the input"),
        ("in/mri", "in", "overlaps the input"),
        ("absent", "out", "There is no"),
        ("in", "theirs", "not from bench preprocess"),
        ("in", "theirs/scans.csv", "is a file"),
    ],
)
def test_unsafe_folders_are_refused(tmp_path, source, out, message):
    (tmp_path / "in/mri").mkdir(parents=True)
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/scans.csv").touch()
    with pytest.raises(InputError, match=message):
        preprocess_scans(tmp_path / source, tmp_path / out)


def test_without_the_extra_it_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "EXTRA", ("not_installed",))
    with pytest.raises(InputError, match=r"pip install .*\[imaging\]"):
        command.preprocess(tmp_path, tmp_path)
