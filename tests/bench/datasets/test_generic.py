import numpy as np
import pytest

from bench.datasets.read import read_dataset
from protocols.protocol import load_protocol
from protocols.task import make_task
from tests.bench.datasets.made_up import (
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

DATED = COHORT_TOML.replace('"days"', '"date"')


def test_only_the_named_columns_are_inputs(tmp_path):
    cohort = read_dataset(described(tmp_path)).cohort
    patients = cohort.patients
    assert patients.months * 365.25 / 12 == pytest.approx([0, 365, 0, 730])
    assert cohort.diagnoses.tolist() == [0, 1, 1, 2]
    np.testing.assert_array_equal(
        patients.scales.values.T, [[29, 27, 25, np.nan], [0.412, -1.5, -0.25, -2]]
    )
    assert patients.static.values.tolist() == [[70.5, 1], [80, 0]]
    assert patients.static.levels == {"sex": ("female", "male")}
    assert patients.mri.available.tolist() == [True, False, True, True]
    assert patients.pet is None
    assert np.isnan(cohort.scheduled).all()


def test_later_visits_change_no_static_value_or_category(tmp_path):
    table = frame(VISITS)
    before = digest(described(tmp_path, table))
    table.loc[[1, 3], ["age", "sex"]] = ["99", "other"]
    assert digest(described(tmp_path, table[::-1])) == before


def test_spelling_does_not_matter(tmp_path):
    clean = digest(described(tmp_path))
    text = VISITS.replace(",", "; ").replace(".", ",").replace("male", "MALE").replace("MCI", "mci")
    assert (
        digest(described(tmp_path, f"Clinic\n\n{text.replace('mmse', 'MMSE')};;;;;;;;\n")) == clean
    )


def test_years_make_exact_months(tmp_path):
    table = frame(VISITS).assign(day=[68.1, 71.1, 0, 1])
    path = described(tmp_path, table, COHORT_TOML.replace("days", "years"))
    assert visits(path)["months"].tolist() == [0, 36, 0, 12]


def test_ambiguous_dates_need_a_format(tmp_path):
    table = frame(VISITS).assign(day=["01/02/2012", "01/03/2012"] * 2)
    refused(described(tmp_path, table, DATED), "row 2", "time.format")
    toml = DATED.replace('"date"', '"date", format = "%d/%m/%Y"')
    assert visits(described(tmp_path, table, toml))["months"][1] * 365.25 / 12 == pytest.approx(29)


def test_codes_for_visits_diagnoses_categories_and_missing_values(tmp_path):
    table = frame(VISITS).assign(
        code=["bl", "m12", "0", ""],
        stage=[0, 0.5, 9, 1],
        sex=[1, 1, 2, 2],
        mmse=[-4, 1, 2, 3],
        z=-4,
    )
    toml = COHORT_TOML.replace(
        '"DEM"]', '"DEM"], codes = { 0 = "CN", "0.5" = "MCI", 1 = "DEM", 9 = "" }'
    )
    toml += 'scheduled = "code"\ncategorical = ["sex"]\nmissing = { mmse = [-4] }'
    read = visits(described(tmp_path, table, toml))
    assert read["diagnosis"].tolist() == ["CN", "MCI", "", "DEM"]
    assert read["scheduled"].fillna(-1).tolist() == [0, 12, 0, -1]
    assert read["sex"].tolist() == ["1", "1", "2", "2"]
    assert read.loc[0, ["mmse", "z"]].fillna(0).tolist() == [0, -4]
    refused(described(tmp_path, table.assign(code=["m12", "bl", "", ""]), toml), "row 3", "code")


@pytest.mark.parametrize(
    ("name", "code"), [("mmse", -1), ("mmse", 99), ("age", 999), ("hip", -4), ("day", -99)]
)
def test_what_looks_like_a_missing_code_must_be_declared_or_denied(tmp_path, name, code):
    table = frame(VISITS)
    table.loc[0, name] = str(code)
    refused(described(tmp_path, table), "row 2", f"{name} is '{code}'", "missing")
    read = visits(described(tmp_path, table, f"{COHORT_TOML}missing = {{ {name} = [] }}"))
    assert name == "day" or read[name][0] == code


def test_such_numbers_are_values_among_their_like(tmp_path):
    table = frame(VISITS).assign(z=[-4, -1, -0.25, 2], age=[99, 99, 80, 82])
    assert visits(described(tmp_path, table)).loc[0, ["z", "age"]].tolist() == [-4, 99]


@pytest.mark.parametrize("planned", [[1, 2, 1, 3], [0, 52, 0, 104]], ids=["numbers", "weeks"])
def test_a_schedule_must_be_in_months(tmp_path, planned):
    table = frame(VISITS).assign(visit=planned)
    refused(described(tmp_path, table, COHORT_TOML + 'scheduled = "visit"'), "visit", "months")


def test_paths_are_handed_on_in_the_order_of_the_visits(tmp_path):
    table = frame(VISITS).assign(t1=["a.nii", None, "b.nii", "c.nii"])[::-1]
    dataset = read_dataset(
        described(tmp_path, table, COHORT_TOML.replace('["hip"]', '{ paths = "t1" }'))
    )
    assert dataset.visits["mri_path"].fillna("").tolist() == ["a.nii", "", "b.nii", "c.nii"]
    assert (dataset.folder, dataset.cohort.patients.mri) == (tmp_path, None)


def test_a_table_without_diagnoses(tmp_path):
    path = described(tmp_path, frame(VISITS).drop(columns="stage"))
    refused(path, "no column stage")
    assert len(visits(path, need_diagnoses=False)) == 4


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("DEM", "AD", ["row 5", "'AD'", "CN, MCI, DEM"]),
        ("365", "0", ["row 2", "row 3", "conflict"]),
        ("P1,365", "p1,365", ["row 3", "'P1'"]),
        ("P1,365", "0P1,365", ["row 3", "one spelling"]),
        ("P1,365", "P\u200b1,365", ["row 3", "invisible"]),
        ("P1,365", ",365", ["row 3", "id"]),
        ("P1,365", "Total,365", ["row 3", "total row"]),
        ("P1,", "1.23E+11,", ["row 2", "rounded"]),
        ("365", "", ["row 3", "day"]),
        ("365", "36500", ["row 3", "100 years"]),
        (",80,", ",80 years,", ["row 4", "age", "categorical"]),
        (",27,", ",27 of 30,", ["row 3", "mmse"]),
    ],
)
def test_bad_rows(tmp_path, old, new, words):
    refused(described(tmp_path, VISITS.replace(old, new)), "visits.csv", *words)


@pytest.mark.parametrize(
    ("old", "new", "word"),
    [
        ('"z"', '"Stage"', "cannot be an input"),
        ('"z"', '"age"', "twice"),
        ("scales", "scale", "did you mean 'scales'?). The keys are table, name, patient"),
        ('"days"', '"hours"', "time.unit"),
        ('"days"', '"date", format = "%Q"', "format"),
        ('"days"', '"date", format = "%d/%d/%Y"', "format"),
        ('"MCI"', '"cn"', "different"),
        ("visits.csv", "gone.csv", "gone.csv"),
        ('"mmse"', '"mmes"', "no column mmes"),
    ],
)
def test_bad_descriptions(tmp_path, old, new, word):
    refused(described(tmp_path, toml=COHORT_TOML.replace(old, new)), word)


def test_limits_on_visits_and_categories(tmp_path):
    many = frame(VISITS).loc[[0] * 501]
    refused(described(tmp_path, many.assign(day=range(501))), "500 visits")
    words = [f"x{n}" for n in range(501)]
    refused(described(tmp_path, many.assign(id=words, sex=words)), "sex", "limit")


def test_oasis2_takes_labels_from_the_cdr_alone(tmp_path):
    text = """\
Subject ID,MRI ID,Group,Visit,MR Delay,M/F,Hand,Age,EDUC,SES,MMSE,CDR,eTIV,nWBV,ASF
OAS2_9999,OAS2_9999_MR1,Converted,1,0,F,R,80,14,,29,0,1400,0.736,1.254
OAS2_9999,OAS2_9999_MR3,Converted,3,1461,F,R,84,14,,26,0.5,1402,0.713,1.252
"""
    table = visits(write(tmp_path / "oasis_longitudinal.csv", text))
    assert table[["months", "diagnosis", "Age"]].to_numpy().tolist() == [
        [0, "ND", 80],
        [48, "DEM", 80],
    ]
    assert list(table)[4:] == ["MMSE", "Age", "M/F", "EDUC", "SES", "eTIV", "nWBV", "ASF"]


def test_nacc_codes(tmp_path):
    text = """\
NACCID,NACCDAYS,NACCFDYS,NACCUDSD,NACCAGE,SEX,EDUC,NACCNE4S,NACCMMSE,TRAILB,CDRSUM
NACC999999,1461,0,1,70,2,99,9,29,88,0
NACC999999,1461,487,2,71,2,99,9,88,996,0.5
NACC999999,1461,974,3,72,2,99,9,-4,97,1
NACC999999,1461,1461,4,74,2,99,9,97,300,6
"""
    path = write(tmp_path / "investigator_nacc99.csv", text)
    table = visits(path)
    assert table["months"].tolist() == [0, 16, 32, 48]
    assert table["diagnosis"].tolist() == ["CN", "", "MCI", "DEM"]
    assert table[["NACCMMSE", "TRAILB"]].fillna(0).T.to_numpy().tolist() == [
        [29, 0, 0, 0],
        [88, 0, 97, 300],
    ]
    assert table[["EDUC", "NACCNE4S"]].isna().all(axis=None)
    assert "CDRSUM" not in table
    assert "no NACCMOCA" in notes(path)

    # As it is written since version 4 of the forms.
    today = text.replace(",SEX", ",NACCSEX").replace(",487,2,", ",487,8,")
    assert digest(write(tmp_path / "today.csv", today)) == digest(path)
    both = frame(today).assign(SEX=-4)
    assert digest(write(tmp_path / "both.csv", both)) == digest(path)


def test_paquid_diagnoses_start_at_onset(tmp_path):
    header = "ID,MMSE,BVRT,IST,HIER,CESD,age,agedem,dem,age_init,CEP,male\n"
    rows = [f"{i},26,10,37,2,11,{age},72,{i % 2},69,1,1\n" for i in (1, 2) for age in (70, 72)]
    table = visits(write(tmp_path / "paquid.csv", header + "".join(rows)))
    assert table["diagnosis"].tolist() == ["ND", "DEM", "ND", "ND"]
    assert not {"dem", "agedem", "age"} & {*table}


def test_the_real_paquid(shared_data):
    path = shared_data / "paquid" / "paquid.rda"
    assert digest(path) == digest(path.with_suffix(".csv"))
    cohort = read_dataset(path).cohort
    for protocol, sizes in (("paquid5fold", [372, 128]), ("paquid-conversion", [147, 59])):
        assert make_task(cohort, load_protocol(protocol)).data.class_counts.tolist() == sizes
