from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.imaging.matching import WINDOW_DAYS, match_scans
from protocols.cohort import UNDIAGNOSED
from tests.bench.imaging.studies import NAN, day, make_study

NO_VISIT = "scans that match no visit by code, or by date within 90 days, left out"
SPARE = "scans whose visit has a better match, left out"
STRANGER = "scans of people outside the cohort, left out"
VISITS = {"42": [(0, 0), (6, 180), (12, 370), (NAN, 800)], "10042": [(0, 0)]}


def match(scans, visits=VISITS, kind="adni"):
    table = pd.DataFrame(
        [(who, code, pd.NaT if taken is None else day(taken)) for who, code, taken in scans],
        columns=["patient", "visit_code", "date"],
    )
    rows, notes = match_scans(make_study(None, visits, kind), table)
    counts = (note.split(": ") for note in notes)
    return rows.tolist(), {reason: int(count) for reason, count in counts}


@pytest.mark.parametrize(
    ("code", "taken", "visit"),
    [
        ("m06", None, 1),
        ("M012", None, 2),
        ("sc", -150, 0),
        ("scmri", -20, 0),
        ("v05", 175, 1),
        ("v11", 800, 3),  # A rollover's "year 1" is not month 12.
        ("4_m12", 805, 3),
        ("init", 372, 2),
        ("uns1", 460, 2),
        ("m24", 790, 3),  # The table did not translate this visit's code.
        ("sc", 365, 2),  # The date contradicts the code.
        (None, 461, None),
        ("m12", 500, None),  # Too late for its visit, whatever the code says.
        ("m03", 80, None),  # Not pulled back into baseline.
        ("y1", None, None),
    ],
)
def test_where_a_scan_goes(code, taken, visit):
    rows, left_out = match([("42", code, taken)])
    assert rows == [0 if place == visit else -1 for place in range(5)]
    assert left_out == ({NO_VISIT: 1} if visit is None else {})


def test_a_visit_prefers_its_code_then_the_nearest_then_the_earlier():
    scans = [(None, 0), ("sc", -30), (None, 190), (None, 170), (None, 340), (None, 375)]
    rows, left_out = match([("42", *scan) for scan in scans])
    assert rows == [1, 3, 5, -1, -1]
    assert left_out == {SPARE: 3}


def test_a_phase_code_names_a_month_for_those_who_entered_in_that_phase():
    visits = {"42": [(0, 0), (12, 365)], "4042": [(0, 0), (12, 365)]}
    assert match([("42", "v11", None), ("4042", "v11", None)], visits)[0] == [-1, -1, -1, 1]


@pytest.mark.parametrize(
    ("taken", "diagnosis", "rows"),
    [(399, 0, [-1, 0, -1]), (400, 0, [-1, -1, 0]), (440, UNDIAGNOSED, [-1, 0, -1])],
)
def test_a_scan_does_not_go_back_past_a_diagnosis(taken, diagnosis, rows):
    study = make_study(None, {"42": [(0, 0), (12, 365), (NAN, 400)]})
    study = replace(study, cohort=replace(study.cohort, diagnoses=np.array([0, 0, diagnosis])))
    scans = pd.DataFrame({"patient": ["42"], "visit_code": "m12", "date": day(taken)})
    assert match_scans(study, scans)[0].tolist() == rows


def test_five_digit_rids_are_other_people():
    rows, left_out = match([("999_S_10042", "bl", 0), ("999_S_0043", "bl", 0)])
    assert (rows, left_out) == ([-1, -1, -1, -1, 0], {STRANGER: 1})


def test_an_adni_id_means_nothing_in_another_study():
    assert match([("999_S_0042", "bl", 0)], kind="paquid")[1] == {STRANGER: 1}


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["42", "10042", "7"]),
            st.sampled_from(["sc", "m06", "m12", "m18", "y1", None]),
            st.integers(-300, 1000),
        ),
        min_size=1,
        max_size=12,
    )
)
def test_no_visit_sees_the_future_and_every_scan_is_accounted_for(scans):
    rows, left_out = match(scans)
    visits = [(who, held) for who, history in VISITS.items() for _, held in history]
    used = [row for row in rows if row >= 0]
    assert len(set(used)) == len(used) == len(scans) - sum(left_out.values())
    for (who, held), row in zip(visits, rows, strict=True):
        assert row < 0 or (scans[row][0] == who and scans[row][2] - held <= WINDOW_DAYS)
