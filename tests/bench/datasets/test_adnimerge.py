from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.datasets.read import read_dataset
from protocols.protocol import load_protocol
from tests.bench.datasets.made_up import ADNIMERGE, digest, frame, notes, refused, visits, write

MONTH = 365.25 / 12
BASELINE = ADNIMERGE.splitlines()[1]


@pytest.fixture
def save(tmp_path):
    return lambda content=ADNIMERGE: write(tmp_path / "ADNIMERGE_14Dec2025.csv", content)


def test_what_is_read(save):
    dataset = read_dataset(save().parent)
    cohort, patients, protocol = dataset.cohort, dataset.cohort.patients, load_protocol("adni5fold")
    assert (cohort.classes, patients.scales.names) == (protocol.classes, protocol.scales)
    assert patients.static.names == protocol.static
    assert patients.ids.tolist() == ["4100", "42"]
    assert patients.slots.tolist() == [0, 1, 0, 1, 2, 3]
    assert cohort.scheduled.tolist() == [0, 24, 0, 6, 12, 30]
    assert patients.months * MONTH == pytest.approx([0, 738, 0, 186, 395, 912])
    # The visit's diagnosis, never the entry group in DX_bl.
    assert cohort.diagnoses.tolist() == [0, 0, 1, 1, 2, -1]
    assert patients.mri.available.tolist() == [True, False, True, False, True, False]
    assert patients.pet.values[patients.pet.available, 0].tolist() == [1.234, 1.1]
    assert str(dataset.visits["date"][1].date()) == "2013-09-30"
    assert not cohort.source.simulated
    assert "/" not in cohort.source.name


def test_missing_codes_are_masked_only_where_they_are_impossible(save):
    table = visits(save())
    assert table.loc[1, ["ADAS11", "ADAS13"]].isna().all()
    assert table.loc[3, ["RAVLT_learning", "RAVLT_forgetting"]].tolist() == [-1, -4]
    assert "Missing codes (-1, -4), read as blank: 2" in notes(save())


def test_in_old_releases_the_last_word_is_the_diagnosis(save):
    table = frame(ADNIMERGE)
    table["DX"] = ["NL to MCI", "Dementia to MCI", "MCI to Dementia", " ", "NL", "Dementia to NL"]
    assert digest(save(table)) == digest(save())


def test_a_later_visit_changes_no_static_value_and_fills_a_blank_only_from_then_on(save):
    table = frame(ADNIMERGE)
    table.loc[1:3, "PTMARRY"] = "Widowed"
    assert digest(save(table)) == digest(save())
    table.loc[5, "APOE4"] = "2"
    assert visits(save(table), "4100")["APOE4"].fillna(-1).tolist() == [-1, 2]


def test_either_id_column_will_do_and_years_can_stand_for_dates(save):
    table, clean = frame(ADNIMERGE), digest(save())
    assert digest(save(table.drop(columns="RID"))) == clean
    assert digest(save(table.drop(columns="PTID"))) == clean
    table = table.drop(columns="EXAMDATE").assign(Years_bl=[0, 0.5, 1.25, 2.5, 0, 2])
    assert visits(save(table), "42")["months"].tolist() == [0, 6, 15, 30]


def test_a_table_without_imaging_has_no_streams(save):
    patients = read_dataset(
        save(frame(ADNIMERGE).drop(columns="ICV").assign(Hippocampus="", FDG=""))
    )
    assert patients.cohort.patients.streams == {}


def test_diagnoses_can_be_absent_only_on_request(save):
    for table in (frame(ADNIMERGE).drop(columns="DX"), frame(ADNIMERGE).assign(DX="")):
        refused(save(table), "diagnosis" if "DX" in table else "DX")
        assert (visits(save(table), need_diagnoses=False)["diagnosis"] == "").all()


def test_exact_repeats_are_read_once(save):
    assert "read once: 1" in notes(save(f"{ADNIMERGE}{BASELINE}\n"))
    assert digest(save(f"{ADNIMERGE}{BASELINE}\n")) == digest(save())


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Dementia", "Demented?", ["row 4", "DX", "'Demented?'"]),
        ("Dementia", "LMCI", ["row 4", "'LMCI'"]),
        ("ADAS13", "ADAS_l3", ["no column ADAS13", "'ADAS_l3'"]),
        ("m12,", "m06,", ["row 3", "row 4", "conflict"]),
        ("25.67", "256.7", ["row 4", "ADAS13", "0 to 85"]),
        ("Female", "Woman", ["row 2", "PTGENDER"]),
        ("4100,999", "4101,999", ["row 6", "contradicts"]),
        ("m24", "year two", ["row 7", "visit code"]),
    ],
)
def test_bad_input_names_its_row(save, old, new, words):
    refused(save(ADNIMERGE.replace(old, new)), "ADNIMERGE_14Dec2025.csv", *words)


def test_stray_codes(save):
    def row(code, day):
        return BASELINE.replace("bl,2006-01-15,MCI", f"{code},{day},Dementia") + "\n"

    strays = [
        ("m0", "2006-01-16"),
        ("sc", "2005-12-01"),
        ("uns1", "2006-04-15"),
        ("f", "2005-01-01"),
    ]
    table = visits(save(ADNIMERGE + "".join(row(*stray) for stray in strays)), "42")
    assert table["diagnosis"].tolist() == ["MCI", "DEM", "MCI", "DEM", ""]
    assert table["scheduled"].fillna(-1).tolist() == [0, -1, 6, 12, 30]
    assert table["months"][1] * MONTH == pytest.approx(90)
    assert digest(save(ADNIMERGE.replace(",bl,", ",m0,"))) == digest(save())


@pytest.mark.parametrize("typed", ["1906-07-20", "2016-07-20", "2007-07-20", "2005-07-20", ""])
def test_a_mistyped_date_yields_to_the_visit_code(save, typed):
    path = save(ADNIMERGE.replace("2006-07-20", typed))
    assert visits(path, "42")["months"].tolist() == pytest.approx([0, 6, 395 / MONTH, 912 / MONTH])
    assert "timed by their code: 1" in notes(path)


def test_an_implausible_head_size_is_blanked(save):
    assert np.isnan(visits(save(ADNIMERGE.replace("1501000", "150100")), "42")["ICV"][2])


def test_a_patient_without_a_baseline_starts_at_zero(save):
    path = save(ADNIMERGE.replace(BASELINE, ""))
    assert visits(path, "42").loc[0, ["months", "scheduled"]].tolist() == [0, 6]
    assert "without a baseline" in notes(path)


@settings(max_examples=25)
@given(st.lists(st.none() | st.integers(0, 1500), min_size=4, max_size=4))
def test_whatever_the_dates_visits_keep_the_order_of_their_codes(tmp_path_factory, days):
    table = frame(ADNIMERGE)[:4]
    table["EXAMDATE"] = ["" if d is None else str(np.datetime64("2006-01-01") + d) for d in days]
    read = visits(write(tmp_path_factory.mktemp("dates") / "table.csv", table))
    assert read["scheduled"].tolist() == [0, 6, 12, 30]
    assert read["months"][0] == 0
    assert all(a < b for a, b in pairwise(read["months"]))
