"""Missing codes, limits, static values, visit names and repeated records."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.datasets.generic.missing import suspected_codes
from bench.datasets.generic.times import month_named
from bench.datasets.read import read_dataset
from protocols.protocol import Conversion, Protocol
from protocols.task import make_task, select_inputs
from tests.bench.datasets.made_up import (
    ADNIMERGE,
    COHORT_TOML,
    VISITS,
    described,
    digest,
    frame,
    notes,
    refused,
    visits,
    write,
)

MMSE, ZERO_BASED, Z = [*range(10, 31)], [*range(16)], [-2.9, -1.2, 0.3, 2.7]


@pytest.mark.parametrize(
    ("data", "codes"),
    [
        (MMSE, [88, 95, 96, 97, 98, 99]),
        (MMSE, [-2, -1, 777, 888]),
        (ZERO_BASED, [-9, -8, -1]),
        (ZERO_BASED, [-7]),
        ([*range(61)], [95, 96]),
        ([*range(71)], [99]),
        ([0, 1, 2], [8, 9]),
        ([*range(30, 301)], [995, 996, 997, 998]),
        ([*range(4000, 9000, 500)], [999]),
        ([*Z, -1, -4], [-999, -99, 99.9]),
        (Z, [-9]),
        ([*range(60, 100)], []),
        ([*range(10)], []),
        ([*range(-9, 16)], []),
        ([-3, *ZERO_BASED], []),
        ([*range(15, 60), 88], []),
    ],
)
def test_codes_that_lie_apart(data, codes):
    assert suspected_codes(pd.Series([*data, *codes], dtype=float)) == codes


@settings(max_examples=50)
@given(st.integers(-120, 1000), st.integers(1, 200))
def test_an_unbroken_range_of_scores_holds_no_code(low, width):
    codes = suspected_codes(pd.Series(range(low, low + width + 1), dtype=float))
    # -1 directly under a scale that starts at 0 is the one exception.
    assert codes == ([-1] if low == -1 else [])


def test_every_code_must_be_listed_or_confirmed(tmp_path):
    table = frame(VISITS).assign(mmse=[29, "UNK", "-4.0", 999])
    refused(described(tmp_path, table), "'UNK'", "under missing")
    toml = COHORT_TOML + 'missing = { mmse = ["unk", -4] }\n'
    refused(described(tmp_path, table, toml), "row 5", "999 looks like a missing code")
    path = described(tmp_path, table, toml + "not_missing = { mmse = [999] }")
    assert visits(path)["mmse"].fillna(0).tolist() == [29, 0, 0, 999]
    assert "Missing codes in mmse, read as blank: 2" in notes(path)


def test_codes_for_all_columns(tmp_path):
    table = frame(VISITS)
    table.loc[1, ["stage", "mmse", "z"]] = "NASK"
    table.loc[[0, 1], "sex"] = "UNK"
    read = visits(described(tmp_path, table, COHORT_TOML + 'missing = ["UNK", "NASK"]'))
    assert read["diagnosis"][1] == ""
    assert read.loc[1, ["mmse", "z", "sex"]].isna().all()


def test_limits_are_read_and_counted(tmp_path):
    table = frame(VISITS).assign(
        hip=[">7000,5", "<5900", "≥ 7000,5", 6000], age=[70, 71, "89+", "89+"], z=1
    )
    path = described(tmp_path, table)
    assert visits(path)["hip"].tolist() == [7000.5, 5900, 7000.5, 6000]
    assert visits(path)["age"][2] == 89
    assert "Values of hip beyond a limit, read as the limit: 3" in notes(path)
    refused(described(tmp_path, table.assign(age=["<65", "<65", "65+", "65+"])), "categorical")
    assert (
        visits(write(tmp_path / "a.csv", ADNIMERGE.replace("80.2", ">89")), "4100")["AGE"][0] == 89
    )


@pytest.mark.parametrize("name", ["mmse", "age", "hip"])
def test_a_blank_input_stops_training_but_not_prediction(tmp_path, name):
    path = described(tmp_path, frame(VISITS).assign(**{name: ""}))
    refused(path, f"{name} is blank throughout")
    assert len(visits(path, need_diagnoses=False)) == 4


def test_static_values_on_an_undated_row(tmp_path):
    clean = digest(described(tmp_path))
    table = frame(VISITS)
    enrolment = table.loc[[0, 2], ["id", "age", "sex"]]
    table = pd.concat(
        [table.assign(sex=None, age=[None, 71.5, 80, 82]), enrolment.assign(age=[70.5, 79])]
    )
    assert digest(described(tmp_path, table)) == clean
    refused(described(tmp_path, pd.concat([table, enrolment.assign(age=60)])), "conflict in age")


def test_a_static_value_is_used_only_from_inside_the_input_window(tmp_path):
    text = "id,day,stage,mmse,age,visit\n" + "".join(
        f"{patient},{day},{stage},25,{age if day == seen else ''},{code}\n"
        for patient, seen, age in (("A", 30, 70), ("B", 760, 80), ("C", "", 75))
        for day, code, stage in (
            (0, "", "MCI"),
            (30, "bl", "MCI"),
            (760, "m24", "DEM"),
            ("", "m36", ""),
        )
    ).replace(",,25,", ",,,")
    toml = (
        COHORT_TOML.split("scales")[0] + 'scales = ["mmse"]\nstatic = ["age"]\nscheduled = "visit"'
    )
    path = described(tmp_path, text, toml)
    cohort = read_dataset(path).cohort
    forecast = Protocol(name="f", conversion=Conversion(baseline="MCI", landmark=0, horizon=36))
    for patients in (make_task(cohort, forecast).data.patients, select_inputs(cohort, forecast)[0]):
        np.testing.assert_array_equal(patients.static.values[:, 0], [70, np.nan, np.nan])
    staged = make_task(cohort, Protocol(name="s")).data.patients
    np.testing.assert_array_equal(staged.static.values[:, 0], [70, 80, np.nan])
    assert visits(path, "B")["age"].fillna(0).tolist() == [0, 0, 80]


@pytest.mark.parametrize(
    ("code", "month"),
    [
        *{"baseline_arm_1": 0, "12_month_arm_1": 12, "month_6_arm_2": 6, "Year 2": 24}.items(),
        *{"18-month follow-up": 18, "Baseline (Arm 1: Drug)": 0, "ses-M006": 6, "1.5": 1.5}.items(),
        *{"visit_2_arm_1": None, "week_4_arm_1": None, "-3": None}.items(),
    ],
)
def test_visit_names(code, month):
    assert month_named(code) == month


def test_other_visit_names_need_a_mapping(tmp_path):
    table = frame(VISITS).assign(event=["entry", "first_arm_1", "entry", "extra"])
    refused(described(tmp_path, table, COHORT_TOML + 'scheduled = "event"'), "row 2", "codes")
    toml = (
        COHORT_TOML
        + 'scheduled = { column = "event", codes = { entry = 0, first_arm_1 = 12, extra = "" } }'
    )
    assert visits(described(tmp_path, table, toml))["scheduled"].fillna(-1).tolist() == [
        0,
        12,
        0,
        -1,
    ]


@pytest.mark.parametrize(
    ("combine", "expected"),
    [
        ('"max"', ["MCI", 29]),
        ('"first"', ["CN", 29]),
        ('"last"', ["MCI", 26]),
        ('{ mmse = "mean", stage = "min" }', ["CN", 27.5]),
    ],
)
def test_records_at_one_time(tmp_path, combine, expected):
    text = VISITS + "P1,0,MCI,26,,,,,\n"
    refused(described(tmp_path, text), "row 2", "row 6", "combine")
    refused(described(tmp_path, text, COHORT_TOML + 'combine = "mean"'), "conflict in diagnosis")
    read = visits(described(tmp_path, text, f"{COHORT_TOML}combine = {combine}"))
    assert read.loc[0, ["diagnosis", "mmse"]].tolist() == expected
