"""Tables as people save them give the clean file's cohort, or a message that names the cause."""

import csv
import io
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.datasets.read import read_dataset
from bench.datasets.tables import load, sheets
from protocols.errors import InputError
from tests.bench.datasets.made_up import (
    ADNIMERGE,
    COHORT_TOML,
    VISITS,
    described,
    digest,
    frame,
    refused,
    visits,
    write,
)

TYPED = pd.read_csv(io.StringIO(ADNIMERGE), parse_dates=["EXAMDATE"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("saved")


@pytest.fixture(scope="module")
def clean(folder):
    return digest(write(folder / "clean.csv", ADNIMERGE))


@settings(max_examples=25)
@given(
    rows=st.permutations(range(len(TYPED))),
    columns=st.permutations(list(TYPED)),
    marks=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), (",", ",")]),
    dates=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%Y"]),
    blank=st.sampled_from(["", "NA", " ", "n/a"]),
    case=st.sampled_from([str, str.lower, str.upper]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    start=st.sampled_from(["", "\ufeff", "My ADNI table, by RID\n\n", "sep=;\n"]),
    row_numbers=st.booleans(),
)
def test_any_order_and_spelling_gives_one_cohort(
    folder, clean, rows, columns, marks, dates, blank, case, quoting, line_end, start, row_numbers
):
    text = TYPED.loc[rows, columns].to_csv(
        sep=marks[0],
        decimal=marks[1],
        date_format=dates,
        na_rep=blank,
        quoting=quoting,
        lineterminator=line_end,
        index=row_numbers,
    )
    assert digest(write(folder / "saved.csv", start + case(text))) == clean


@settings(max_examples=60)
@given(st.integers(0, len(ADNIMERGE)), st.integers(0, 30), st.text(',"\n;.-0 é\0m', max_size=4))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(folder, at, lost, junk):
    path = write(folder / "damaged.csv", ADNIMERGE[:at] + junk + ADNIMERGE[at + lost :])
    try:
        patients = read_dataset(path).cohort.patients
    except InputError as error:
        assert "damaged.csv" in str(error)
    else:
        assert (patients.months[patients.first] == 0).all()
        assert (patients.months[1:] > patients.months[:-1])[patients.order[1:] > 0].all()


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path, clean):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["RID is the id"]}).to_excel(book, sheet_name="Cover")
        TYPED.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Visits"
    assert digest(tmp_path / "book.xlsx") == clean


def test_two_sheets_with_the_columns_are_ambiguous(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name in ("Old", "New"):
            TYPED.to_excel(book, sheet_name=name)
    refused(tmp_path / "book.xlsx", "'Old'", "'New'")


def test_parquet_with_an_index(tmp_path, clean):
    TYPED.set_index("RID").to_parquet(tmp_path / "table.parquet")
    assert digest(tmp_path / "table.parquet") == clean


def test_the_r_package(clean):
    """The made-up rows as R saved them: a tibble with dots, dates, labels and a factor with NA."""
    assert digest(Path(__file__).with_name("made_up.rda")) == clean


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_the_encodings_that_excel_saves(tmp_path, encoding):
    path = described(tmp_path, toml=COHORT_TOML.replace("DEM", "Démence").replace("sex", "état"))
    text = VISITS.replace("DEM", "Démence").replace("sex", "état").replace("female", "Sœur")
    (tmp_path / "visits.csv").write_bytes(text.replace(",", "\t").encode(encoding))
    assert visits(path).loc[3, ["diagnosis", "état"]].tolist() == ["Démence", "sœur"]


def test_an_unused_column_may_be_in_any_encoding(tmp_path, clean):
    path = tmp_path / "table.csv"
    path.write_bytes(frame(ADNIMERGE).assign(remark="自宅、電話").to_csv().encode("shift_jis"))
    assert digest(path) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ADNIMERGE.replace("m12,", "m12,by phone, late,"), "row 4 has 24 cells"),
        # The stray comma pushes only a blank cell past the end.
        (ADNIMERGE.replace("31,-1", "31,0,-1"), "row 3 has 23 cells"),
        (ADNIMERGE[:-25], "row 7 has"),
        (ADNIMERGE.replace("m06", '"m06'), "row 3"),
        (ADNIMERGE.replace("FDG", "ADAS13"), "two different columns"),
        (ADNIMERGE.partition("\n")[0], "no visit"),
        ("", "cohort.toml"),
    ],
    ids=["comma", "shift", "cut", "quote", "twice", "header", "empty"],
)
def test_broken_structure_is_named(tmp_path, text, cause):
    refused(write(tmp_path / "table.csv", text), "table.csv", cause)


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.rda", "a.parquet", "a.rds", "a.dta", "a.sav", "a.sas7bdat", "a.tar.gz"]
)
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    refused(write(tmp_path / name, ADNIMERGE), name)


def test_missing_file_and_empty_folder(tmp_path):
    refused(tmp_path / "absent.csv", "absent.csv")
    refused(tmp_path, "DXSUM")


def test_input_past_the_limits(tmp_path, monkeypatch):
    path = write(tmp_path / "table.csv", ADNIMERGE)
    monkeypatch.setattr(load, "MAX_ROWS", 5)
    refused(path, "rows, the limit")
    monkeypatch.setattr(sheets, "MAX_TEXT_BYTES", 100)
    refused(path, "larger than the limit")
