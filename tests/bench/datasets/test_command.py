import re

import pandas as pd
import pytest
from typer.testing import CliRunner

from bench.cli.data import app
from protocols.errors import InputError
from tests.bench.datasets.made_up import ADNIMERGE, COHORT_TOML, VISITS, described, write


def data(*words):
    return CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False).output


def test_simulate_then_check_with_volumes(tmp_path):
    assert "20 simulated" in data(
        "simulate", "--out", tmp_path, "--patients", 20, "--volumes", "8x8x8"
    )
    shown = data("check", tmp_path / "ADNIMERGE.csv", "--images", tmp_path / "images")
    assert "(simulated): 20 patients" in shown
    assert "MRI: volumes" in shown
    assert re.search(r"With at least one MRI +19 ", shown)


def test_check_shows_the_funnel_even_if_a_run_would_be_refused(tmp_path):
    path = write(tmp_path / "table.csv", ADNIMERGE)
    shown = data("check", path)
    assert re.search(r"Protocol adni5fold.*\nRead +2 +6 +3 +2\n", shown)
    assert "1 CN, 0 MCI, 1 DEM" in shown
    assert "A run would be refused" in shown
    assert "Protocol conversion5fold" in data("check", path, "--protocol", "conversion5fold")
    assert "Protocol staging5fold" in data("check", described(tmp_path))


def test_a_bad_size_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="--volumes"):
        data("simulate", "--out", tmp_path, "--volumes", "24")
    assert not any(tmp_path.iterdir())


def test_export_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    table = VISITS.replace("P1", "=1+1").replace("female", "@cmd").replace(",z,", ",+z,")
    path = described(tmp_path, table, COHORT_TOML.replace('"z"', '"+z"'))
    for _ in range(2):
        data("export", path, "--out", tmp_path / "out.csv")
    exported = pd.read_csv(tmp_path / "out.csv")
    assert list(exported)[:3] == ["patient", "months", "diagnosis"]
    assert exported.loc[1, ["patient", "diagnosis", "'+z"]].tolist() == ["'=1+1", "MCI", -1.5]
    assert exported["sex"][2] == "'@cmd"


def test_export_never_replaces_its_input(tmp_path):
    out = tmp_path / "out.csv"
    data("export", described(tmp_path), "--out", out)
    toml = COHORT_TOML
    for old, new in {
        "visits": "out",
        '"id"': '"patient"',
        "stage": "diagnosis",
        "days": "months",
        "day": "months",
    }.items():
        toml = toml.replace(old, new)
    again, merged = write(tmp_path / "again.toml", toml), write(tmp_path / "table.csv", ADNIMERGE)
    for source, target in ((tmp_path, tmp_path / "visits.csv"), (merged, merged), (again, out)):
        before = target.read_bytes()
        with pytest.raises(InputError, match="left as it is"):
            data("export", source, "--out", target)
        assert target.read_bytes() == before
