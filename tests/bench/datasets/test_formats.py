"""Statistical packages' files and other layouts give the cohort of the plain CSV."""

import io
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
import rdata

from bench.datasets.read import read_dataset
from protocols.hashing import fingerprint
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

TYPED = pd.read_csv(io.StringIO(VISITS)).drop(columns="remark")
STAGES, SEXES = {1: "CN", 2: "MCI", 3: "DEM"}, {1: "male", 2: "female"}
CODED = TYPED.assign(stage=[1, 2, 2, 3], sex=[1, 1, 2, 2], mmse=[29, 27, 25, 31])


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return digest(described(tmp_path_factory.mktemp("clean")))


def describing(table, toml=COHORT_TOML):
    return write(table.with_name("cohort.toml"), toml.replace("visits.csv", table.name))


@pytest.mark.parametrize(("suffix", "writer"), [("dta", "dta"), ("sav", "sav"), ("xpt", "xport")])
def test_stata_spss_and_sas(tmp_path, clean, suffix, writer):
    getattr(pyreadstat, f"write_{writer}")(TYPED, path := tmp_path / f"v.{suffix}")
    assert digest(describing(path)) == clean


def test_statas_single_precision_and_dates(tmp_path):
    table = TYPED.astype({"z": "float32"}).assign(day=pd.to_datetime(TYPED["day"], unit="D"))
    table.to_stata(tmp_path / "v.dta", convert_dates={"day": "td"})
    read = visits(describing(tmp_path / "v.dta", COHORT_TOML.replace('"days"', '"date"')))
    assert (read["z"][0], str(read["date"][1].date())) == (0.412, "1971-01-01")


@pytest.mark.parametrize("declared", ["missing", "label"])
def test_a_files_own_labels_and_missing_values(tmp_path, clean, declared):
    labels = {"stage": STAGES, "sex": SEXES, "mmse": {31: "Refused"} if declared == "label" else {}}
    ranges = {"mmse": [{"lo": 31, "hi": 40}]} if declared == "missing" else None
    path = tmp_path / "v.sav"
    pyreadstat.write_sav(CODED, path, variable_value_labels=labels, missing_ranges=ranges)
    assert digest(describing(path)) == clean


def test_a_description_may_name_the_codes_of_labelled_values(tmp_path):
    pyreadstat.write_dta(CODED, path := tmp_path / "v.dta", variable_value_labels={"stage": STAGES})
    toml = COHORT_TOML.replace('["CN", "MCI", "DEM"]', "[0, 1], codes = { 1 = 0, 2 = 0, 3 = 1 }")
    assert visits(describing(path, toml))["diagnosis"].tolist() == ["0", "0", "0", "1"]


def test_labelled_bands_keep_their_order(tmp_path):
    labels = {"stage": {1: "CN", 2: "MCI", 3: "Alzheimer's"}, "z": {1: "<5", 2: "5-10", 3: ">10"}}
    path = tmp_path / "v.sav"
    pyreadstat.write_sav(CODED.assign(z=[1, 2, 3, 3]), path, variable_value_labels=labels)
    read = visits(describing(path, COHORT_TOML.replace('"DEM"]', '"DEM"], codes = { 3 = "DEM" }')))
    assert read["z"].tolist() == [1, 2, 3, 3]
    assert read["diagnosis"].tolist() == ["CN", "MCI", "MCI", "DEM"]


def test_adnis_labels_take_precedence_over_statas_numbering(tmp_path):
    table = pd.read_csv(io.StringIO(ADNIMERGE))
    table.astype({"PTGENDER": "category", "VISCODE": "category"}).to_stata(tmp_path / "a.dta")
    assert digest(tmp_path / "a.dta") == digest(write(tmp_path / "a.csv", ADNIMERGE))


def test_rds(tmp_path, clean):
    rdata.write_rds(
        path := tmp_path / "v.rds", TYPED.astype(dict.fromkeys(["id", "stage", "sex"], object))
    )
    assert digest(describing(path)) == clean


def test_r_matrices_matrix_columns_and_labels(tmp_path):
    """In the file, `visits` has haven's labels and a matrix column; `scores` is a matrix."""
    path = Path(__file__).with_name("made_up_matrices.rda")
    toml = COHORT_TOML.replace("visits.csv", path.as_posix()).replace('"hip"', '"hip_1", "hip_2"')
    read = visits(write(tmp_path / "frame.toml", toml))
    assert read["diagnosis"].tolist() == ["CN", "MCI", "MCI", "DEM"]
    assert read["mmse"].fillna(-1).tolist() == [29, 27, 25, -1]
    assert read.loc[2, ["sex", "hip_1", "hip_2"]].tolist() == ["female", 13, 23]
    toml = f"""table = "{path.as_posix()}"
        patient = "row.names"
        time = {{ column = "week", unit = "weeks" }}
        diagnosis = {{ column = "group", classes = [0, 1] }}
        scales = ["score"]"""
    read = visits(write(tmp_path / "matrix.toml", toml))
    assert read[["patient", "diagnosis", "score"]].to_numpy().tolist() == [
        ["a", "0", 5],
        ["b", "1", 6],
    ]


@pytest.mark.parametrize(
    "text",
    [
        TYPED.to_csv(sep=" ", na_rep="NA", index=False),
        TYPED.to_string(index=False, na_rep=".R") + " \n",
        TYPED.to_csv(sep=" ", na_rep="NA", index_label=False, quoting=2),
        TYPED.to_csv(sep="\t", index_label=False),
        VISITS.replace(
            "remark\n", "remark\nRecord ID,Study day,Stage,MMSE (0-30),Memory,Age,Sex,Volume,\n"
        ),
        VISITS.replace("remark\n", "remark\n,days,,points,-,years,,mm3,\n").replace(
            ",,", ",#DIV/0!,"
        ),
    ],
    ids=[
        "spaces",
        "aligned with SAS's missing",
        "write.table",
        "row names",
        "label row",
        "units row",
    ],
)
def test_text_layouts(tmp_path, clean, text):
    assert digest(described(tmp_path, text)) == clean


def test_a_first_visit_in_words_is_not_taken_for_a_label_row(tmp_path):
    text = VISITS.replace("P1,0,CN,29,0.412,70.5,male,7123", "AB,first,CN,UNK,UNK,UNK,male,UNK")
    refused(described(tmp_path, text), "row 2", "'first'")


@pytest.mark.parametrize(
    "row", ["Total,4", "Grand total,1115,,81,,,,,", "Mean,,,27,,,,,", ",,,81,,,,,"]
)
def test_a_total_row_is_called_that(tmp_path, row):
    refused(described(tmp_path, VISITS + row), "row 6", "total row")


def test_a_data_frame_takes_the_same_path(tmp_path, clean):
    path = write(tmp_path / "cohort.toml", COHORT_TOML)
    dataset = read_dataset(TYPED.set_index("id"), description=path)
    assert fingerprint(dataset.cohort) == clean


def wide(pattern, waves=("1", "2")):
    table = frame(VISITS).assign(wave=[*waves] * 2)
    values = table.pivot(index="id", columns="wave", values=["day", "stage", "mmse", "z", "hip"])
    values.columns = [pattern.format(*column) for column in values]
    return values.join(table.groupby("id")[["age", "sex"]].first()).reset_index()


@pytest.mark.parametrize("pattern", ["{}_{}", "{}{}", "{}.w{}", "v{1}_{0}"])
def test_wide_tables(tmp_path, clean, pattern):
    unused = {pattern.format(name, 3): "" for name in ("day", "mmse")} | {
        pattern.format("mmse_z", 1): 0
    }
    assert digest(described(tmp_path, wide(pattern).assign(**unused))) == clean


def test_a_wide_table_whose_suffixes_give_the_time(tmp_path):
    toml = COHORT_TOML.replace('"day", unit = "days"', '"wave", unit = "months"')
    assert (
        visits(described(tmp_path, wide("{}_{}", ("bl", "m12")), toml))["months"].tolist()
        == [0, 12] * 2
    )
    toml = toml.replace('"months"', '"weeks", codes = { pre = 0, post = 26 }')
    read = visits(described(tmp_path, wide("{}_{}", ("pre", "post")), toml))
    assert read["months"].tolist() == pytest.approx([0, 182 / 30.4375] * 2)
    assert read["mmse"][:3].tolist() == [29, 27, 25]


def test_a_wide_table_drops_no_wave_and_moves_no_value_back(tmp_path):
    table = wide("{}_{}")
    refused(described(tmp_path, table.assign(mmse_3=20)), "mmse_3", "without a time")
    refused(described(tmp_path, table.rename(columns={"mmse_1": "mmse"})), "mmse with and without")
    read = visits(
        described(tmp_path, table.assign(age_2=99), COHORT_TOML.replace('"sex"', '"mmse_1"'))
    )
    assert read.loc[0, ["mmse", "mmse_1", "age"]].tolist() == [29, 29, 70.5]
    refused(described(tmp_path, table.assign(day_2="")), "row 2, wave 2", "every visit needs")
    path = described(tmp_path, table.drop(columns="stage_1").rename(columns={"stage_2": "stage"}))
    assert visits(path)["diagnosis"].tolist() == ["", "MCI", "", "DEM"]
    assert "stage: undated, so read as of the last visit" in notes(path)


def test_plain_bids(tmp_path, clean):
    table = frame(VISITS).assign(
        session_id=["ses-1", "ses-2"] * 2, participant_id=lambda t: "sub-" + t["id"]
    )
    table["acq_time"] = pd.to_datetime(TYPED["day"], unit="D").dt.strftime("%FT09:00:00")
    people = table.groupby("participant_id")[["age", "sex"]].first()
    write(tmp_path / "participants.tsv", people.to_csv(sep="\t"))
    for subject, rows in table.groupby("participant_id"):
        sessions = rows[["session_id", "acq_time", "stage", "mmse", "z", "hip"]]
        text = sessions.to_csv(sep="\t", index=False, na_rep="n/a")
        write(tmp_path / subject / f"{subject}_sessions.tsv", text)
    refused(tmp_path, "cohort.toml")
    toml = COHORT_TOML.replace("visits.csv", ".").replace('"id"', '"participant_id"')
    write(
        tmp_path / "cohort.toml", toml.replace('"day", unit = "days"', '"acq_time", unit = "date"')
    )
    assert digest(tmp_path) == clean
