import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.datasets.join import CODE, TIME, join_records
from bench.datasets.notes import Notes
from tests.bench.datasets.made_up import COHORT_TOML, described, notes, refused, visits, write

JOINED = (
    COHORT_TOML.replace('"z"]', '"z", "tau"]') + '[[join]]\ntable = "csf.csv"\ncolumns = ["tau"]\n'
)
BY_DAY = JOINED + 'time = { column = "day", unit = "days" }\n'


def example(title, folder):
    """Write the files of an example in the manual. Each block's first line names its file."""
    manual = (Path(__file__).parents[3] / "docs" / "data.md").read_text(encoding="utf-8")
    section = manual.split(f"\n### {title}\n")[1].split("\n##")[0]
    for block in re.findall(r"```\w*\n(.*?)```", section, re.DOTALL):
        for name, text in re.findall(
            r"^# (\S+)\n(.*?)(?=^# \S+\n|\Z)", block, re.DOTALL | re.MULTILINE
        ):
            write(folder / name, text)
    return visits(folder).astype(object).fillna("")


def test_the_biomarker_example(tmp_path):
    assert example("A biomarker table", tmp_path)["abeta"].tolist() == [1700, 820, ""]
    assert "Records of abeta that match no visit, left out: 1" in notes(tmp_path)


def test_the_oasis3_example(tmp_path):
    read = example("OASIS-3", tmp_path)
    assert read[["diagnosis", "MMSE", "GENDER", "APOE", "hippocampus"]].to_numpy().tolist() == [
        ["ND", 29, "2", "34", 7100],
        ["DEM", 25, "2", "34", ""],
    ]


def test_the_aibl_example(tmp_path):
    read = example("AIBL", tmp_path)
    assert read[["scheduled", "diagnosis", "MMSCORE", "PTGENDER"]].to_numpy().tolist() == [
        [0, "CN", 29, "1"],
        [18, "MCI", "", "1"],
    ]


def test_ids_match_across_spellings_and_records_may_be_combined(tmp_path):
    write(
        tmp_path / "csf.csv", "id,day,tau\nsub-p1,5,200\nsub-p1,5,300\nP2,,1\nP2,700,400\nP9,0,5\n"
    )
    refused(described(tmp_path, toml=BY_DAY), "csf.csv, row 2", "conflict in tau")
    path = described(tmp_path, toml='combine = "mean"\n' + BY_DAY)
    assert visits(path)["tau"].fillna(0).tolist() == [250, 0, 0, 400]
    assert "of people without a visit, left out: 1" in notes(path)


def test_a_join_that_matches_nothing_is_refused(tmp_path):
    write(tmp_path / "csf.csv", "id,day,tau\nX1,0,200\n")
    refused(described(tmp_path, toml=BY_DAY), "tau is blank throughout", "without a visit")
    refused(
        described(tmp_path, toml=JOINED + 'time = { column = "day", unit = "date" }'), "both tables"
    )
    refused(described(tmp_path, toml=JOINED.replace('["tau"]', '["tua"]')), "tua", "not an input")


def test_a_value_does_not_pass_a_diagnosis_from_its_own_table(tmp_path):
    write(tmp_path / "csf.csv", "id,day,v,stage,tau\nP1,0,a,CN,\nP1,60,b,DEM,\nP1,70,a,,500\n")
    table = "id,day,v,mmse,z,age,sex,hip\nP1,0,a,29,1,70,m,1\nP1,60,b,20,1,70,m,1\n"
    toml = BY_DAY.replace('["tau"]', '["tau", "stage"]') + 'visit = "v"'
    assert visits(described(tmp_path, table, toml))["tau"].fillna(0).tolist() == [0, 500]


@pytest.mark.parametrize(
    ("code", "day", "diagnosed", "expected"),
    [
        (None, 40, True, 0),
        (None, 50, True, 1),
        (None, 191, True, None),
        ("bl", None, True, 0),
        ("bl", 90, True, 0),
        ("bl", 91, False, 1),
        ("m12", 0, True, 2),
        ("other", 380, True, 2),
    ],
)
def test_code_then_nearest_date(code, day, diagnosed, expected):
    def dates(days):
        return pd.to_datetime(pd.Series(days, dtype=float), unit="D")

    seen = pd.DataFrame({"patient": 7, CODE: ["bl", "m03", "m12"], TIME: dates([0, 100, 365])})
    record = pd.DataFrame({"patient": 7, CODE: [code], TIME: dates([day]), "tau": 1.0})
    joined = join_records(
        seen.assign(diagnosis=0 if diagnosed else np.nan), record, ["tau"], Notes()
    )
    assert joined["tau"].first_valid_index() == expected


@settings(max_examples=40)
@given(
    st.dictionaries(st.integers(0, 200), st.booleans(), min_size=1, max_size=5),
    st.lists(st.tuples(st.integers(0, 4), st.integers(-50, 300)), min_size=1, max_size=5),
)
def test_no_record_moves_back_past_a_diagnosis(diagnosed, taken):
    days = sorted(diagnosed)
    diagnoses = [0 if diagnosed[day] else np.nan for day in days]
    seen = pd.DataFrame(
        {"patient": "a", CODE: range(len(days)), TIME: days, "diagnosis": diagnoses}
    )
    records = pd.DataFrame(taken, columns=[CODE, TIME]).assign(patient="a", day=lambda r: r[TIME])
    for held, day in zip(days, join_records(seen, records, ["day"], Notes())["day"], strict=True):
        assert not any(diagnosed[other] and held < other <= day for other in days)
        assert not day > held + 90
