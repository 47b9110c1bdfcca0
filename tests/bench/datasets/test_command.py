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
    assert "CN (n = 1), MCI (n = 0), DEM (n = 1)" in shown
    assert "A run would be refused" in shown
    assert "Protocol conversion5fold" in data("check", path, "--protocol", "conversion5fold")
    assert "Protocol staging5fold" in data("check", described(tmp_path))


def test_check_shows_each_input_and_the_ignored_columns(tmp_path):
    shown = data("check", described(tmp_path))
    assert re.search(r"\nmmse +25 to 29 +27 +25.0%", shown)
    assert re.search(r"\nsex +female, male +0.0%", shown)
    assert re.search(r"\nhip +5,800 to 7,123 +6,010 +25.0%", shown)
    assert "Ignored columns: remark\n" in shown


def test_export_replaces_only_an_unchanged_export(tmp_path):
    out = tmp_path / "out.csv"
    data("export", described(tmp_path), "--out", out)
    path = described(tmp_path, VISITS.replace("7123", "7000"))
    assert f"Wrote {out}" in data("export", path, "--out", out)
    assert pd.read_csv(out)["hip"][0] == 7000
    pd.read_csv(out).assign(mine=1).to_csv(out, index=False)
    assert f"The new one is {tmp_path / 'out.new.csv'}" in data("export", path, "--out", out)
    assert "mine" in pd.read_csv(out)
    assert "mine" not in pd.read_csv(tmp_path / "out.new.csv")


def test_simulate_keeps_the_table_of_scans_that_stay(tmp_path):
    data("simulate", "--out", tmp_path, "--patients", 5)
    before = (tmp_path / "ADNIMERGE.csv").read_bytes()
    (tmp_path / "images").mkdir()
    shown = data("simulate", "--out", tmp_path, "--patients", 6)
    assert f"The new one is {tmp_path / 'ADNIMERGE.new.csv'}" in shown
    assert (tmp_path / "ADNIMERGE.csv").read_bytes() == before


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
