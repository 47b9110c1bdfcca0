"""ADNI's raw tables, with each kind of trouble that public bug reports describe."""

import numpy as np
import pandas as pd
import pytest
import rdata

from bench.datasets.adni.imaging import REGIONS
from tests.bench.datasets.made_up import digest, frame, notes, refused, visits, write

KEYS = "PHASE,RID,VISCODE,VISCODE2"
# 42 enters in ADNI1 and rolls over twice, 10042 is new in ADNI4, and 77 fails screening.
TABLES = {
    "DXSUM": f"""{KEYS},EXAMDATE,DIAGNOSIS
ADNI1,42,sc,sc,2007-01-02,1
ADNI1,42,bl,bl,2007-01-20,2
ADNI1,42,m12,m12,2008-01-25,2
ADNI2,42,v06,m60,2012-02-14,3
ADNI3,42,init,m120,2017-01-30,3
ADNI4,10042,4_sc,sc,2023-08-15,1
ADNI4,10042,4_m12,m12,2024-09-17,2
ADNI1,77,sc,sc,2006-05-19,1
""",
    "ADAS": f"""{KEYS},VISDATE,TOTSCORE,TOTAL13
ADNI1,42,bl,bl,2007-01-21,10.33,17.33
ADNI1,42,m12,m12,2008-01-25,12,-4
ADNI2,42,v06,m60,2012-02-14,20,31
ADNI4,10042,4_bl,bl,2023-09-14,4,6
""",
    "NEUROBAT": f"""{KEYS},VISDATE,AVTOT1,AVTOT2,AVTOT3,AVTOT4,AVTOT5,AVTOT6,AVDEL30MIN
ADNI1,42,sc,sc,2007-01-02,-4,-4,-4,-4,-4,-4,-4
ADNI1,42,bl,bl,2007-01-20,4,6,7,8,8,1,3
ADNI1,42,m12,m12,2008-01-25,5,-1,5,5,4,1,8
ADNI2,42,v06,m60,2012-02-14,2,1,1,1,0,1,0
""",
    "PTDEMOG": f"""{KEYS},VISDATE,PTDOB,PTGENDER,PTEDUCAT,PTETHCAT,PTRACCAT,PTMARRY
ADNI2,42,v06,m60,2012-02-14,07/1936,2,16,2,5,2
ADNI1,42,sc,sc,2007-01-02,07/1936,2,16,2,5,1
ADNI4,10042,4_sc,sc,2023-08-15,02/1958,1,-1,1,4|5,6
""",
    "APOERES": "PHASE,RID,GENOTYPE\nADNI1,42,3/4\nADNI4,10042,2/3\n",
}


@pytest.fixture
def save(tmp_path_factory):
    def save(pattern="{}.csv", **changes):
        folder = tmp_path_factory.mktemp("download")
        for name, content in (TABLES | changes).items():
            if content is not None:
                write(folder / pattern.format(name), content)
        return folder

    return save


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    for name, content in TABLES.items():
        write(folder / f"{name}.csv", content)
    return digest(folder)


def scan(code, day, size, **more):
    parts = {part: size for parts in REGIONS.values() for part in parts} | {"ST10CV": 1.5e6}
    return {"RID": 42, "VISCODE": code, "EXAMDATE": day, "IMAGEUID": size} | parts | more


def test_scales_age_and_genotype_are_derived(save):
    table = visits(save(), "42")
    assert table["scheduled"].tolist() == [0, 12, 60, 120]
    assert table["diagnosis"].tolist() == ["MCI", "MCI", "DEM", "DEM"]
    assert (table["months"] * 365.25 / 12).round().tolist() == [0, 370, 1851, 3663]
    np.testing.assert_array_equal(
        table.loc[:2, "ADAS11":"RAVLT_perc_forgetting"],
        [
            [10.33, 17.33, 33, 4, 5, 62.5],
            [12, np.nan, np.nan, -1, -4, -100],
            [20, 31, 5, -2, 0, np.nan],
        ],
    )
    static = [70.5, 16, "Female", "Not Hisp/Latino", "White", "Married", 1]
    assert table.loc[0, "AGE":"APOE4"].tolist() == static


def test_adni4_has_five_digit_ids_and_can_lack_a_baseline_diagnosis(save):
    table = visits(save(), "10042")
    assert table["diagnosis"].tolist() == ["CN", "MCI"]
    assert table["months"][1] * 365.25 / 12 == pytest.approx(369)
    assert table.loc[0, ["AGE", "PTRACCAT", "APOE4"]].tolist() == [65.5, "More than one", 0]
    assert np.isnan(table["PTEDUCAT"][0])


def test_screen_failures_and_withdrawn_participants_are_counted_out(save):
    dxsum = frame(TABLES["DXSUM"])
    dxsum["PTID"] = dxsum["RID"].map(
        {"42": "381_S_0042", "10042": "381_S_10042", "77": "999_S_0077"}
    )
    folder = save(DXSUM=dxsum)
    assert set(visits(folder)["patient"]) == {"42"}
    assert "withdrew, left out: 1" in notes(folder)
    assert "after screening, left out: 1" in notes(folder)


@pytest.mark.parametrize(
    "pattern",
    ["{}_05Mar2026.csv", "All_Subjects_{}_05Mar2026 (1).CSV", "data/my study_{}_2026-03-05.csv"],
)
def test_any_date_stamp_or_prefix(save, clean, pattern):
    assert digest(save(pattern)) == clean


def test_hidden_files_and_the_remote_cohort_are_no_tables(save, clean):
    assert digest(save(**dict.fromkeys(["._DXSUM", "~$x_ADAS", "RMT_PTDEMOG"], "junk"))) == clean


def test_the_newest_download_is_chosen_by_date_not_by_name(save, clean):
    old = TABLES["DXSUM"].replace(",3\n", ",2\n")
    assert digest(save(DXSUM=None, DXSUM_28Sep2025=old, DXSUM_05Mar2026=TABLES["DXSUM"])) == clean
    refused(save(Other_DXSUM=old), "Other_DXSUM.csv", "Keep one")


def test_older_tables_have_other_names_and_a_column_for_each_phase(save, clean):
    dxsum = frame(TABLES["DXSUM"]).rename(columns={"PHASE": "Phase"})
    dxsum.loc[:2, "DXCURREN"], dxsum.loc[3, "DXCHANGE"] = dxsum["DIAGNOSIS"][:3], "5"
    dxsum.loc[:3, "DIAGNOSIS"] = "-4"
    adas = frame(TABLES["ADAS"]).rename(columns={"VISDATE": "EXAMDATE"})
    first = (
        adas[:2]
        .drop(columns="VISCODE2")
        .rename(columns={"TOTSCORE": "TOTAL11", "TOTAL13": "TOTALMOD"})
    )
    ptdemog = frame(TABLES["PTDEMOG"])
    ptdemog[["PTDOBMM", "PTDOBYY"]] = ptdemog.pop("PTDOB").str.split("/", expand=True)
    folder = save(
        DXSUM=None,
        DXSUM_PDXCONV_ADNIALL=dxsum,
        ADAS=None,
        ADASSCORES=first,
        ADAS_ADNIGO23=adas[2:],
        PTDEMOG=ptdemog,
        APOERES="RID,APGEN1,APGEN2\n42,4,3\n10042,2,3\n",
    )
    assert digest(folder) == clean


def test_what_a_spreadsheet_makes_of_genotypes_and_birth_months(save, clean):
    apoeres = TABLES["APOERES"].replace("3/4", "4-Mar").replace("2/3", "2026-02-03 00:00:00")
    ptdemog = TABLES["PTDEMOG"].replace("07/1936", "Jul-36").replace("02/1958", "1958-02-01")
    assert digest(save(APOERES=apoeres, PTDEMOG=ptdemog)) == clean


def test_adnimerge2_has_words_for_codes(tmp_path, clean):
    words = {
        "DIAGNOSIS": {"1": "CN", "2": "MCI", "3": "Dementia"},
        "PTGENDER": {"1": "Male", "2": "Female"},
        "PTRACCAT": {"5": "White", "4|5": "Black or African American|White"},
    }
    (tmp_path / "data").mkdir()
    for name, text in TABLES.items():
        table = frame(text).replace(words).rename(columns={"PHASE": "COLPROT"}).astype(object)
        path = tmp_path / "data" / f"{name}.rda"
        rdata.write_rda(path, {name: table.astype({"RID": float})}, compression="bzip2")
    assert digest(tmp_path) == clean


def test_untranslated_rollover_visits_are_not_month_zero(save, clean):
    untranslated = {name: frame(TABLES[name]).assign(VISCODE2="") for name in TABLES}
    assert digest(save(ADAS=untranslated["ADAS"])) == clean
    assert digest(save(**untranslated)) == clean


def test_two_visits_can_share_a_month_code(save):
    folder = save(DXSUM=TABLES["DXSUM"] + "ADNI2,42,v51,m120,2016-11-20,2\n")
    table = visits(folder, "42")[3:]
    assert table["diagnosis"].tolist() == ["MCI", "DEM"]
    assert table["scheduled"].fillna(-1).tolist() == [120, -1]


@pytest.mark.parametrize("start", ["sc", "bl"])
def test_a_rollover_visit_is_no_baseline_whatever_its_translation(save, clean, start):
    tables = {name: text.replace("v06,m60", f"v06,{start}") for name, text in TABLES.items()}
    stamps = [f"{2010 + row}-01-01" for row in range(8)]
    tables["DXSUM"] = frame(tables["DXSUM"]).assign(update_stamp=stamps)
    assert digest(save(**tables)) == clean


@pytest.mark.parametrize("call", ["ADNIGO,42,m60", "ADNI2,42,v07"])
def test_a_telephone_call_does_not_take_the_month_of_a_visit(save, clean, call):
    registry = f"{KEYS},EXAMDATE\n{call},m60,2011-11-20\nADNI2,42,v06,m60,2012-02-14\n"
    assert digest(save(REGISTRY=registry)) == clean


def test_adas_is_read_for_every_phase_or_refused(save, clean):
    adas = frame(TABLES["ADAS"])
    first = adas[:2].rename(columns={"TOTSCORE": "TOTAL11", "TOTAL13": "TOTALMOD"})
    assert digest(save(ADAS=pd.concat([first, adas[2:]]))) == clean
    refused(save(ADAS=None, ADAS_ADNIGO23=adas[2:]), "no table ADASSCORES")
    assert "no ADAS13 at any visit: 1" in notes(save(ADAS=adas[:3]))


def test_codes_off_the_schedule(save, clean):
    assert digest(save(ADAS=TABLES["ADAS"].replace("42,bl,bl", "42,m0,m0"))) == clean
    extra = "ADNI1,42,uns1,uns1,2007-06-20,3\nADNI1,42,nv,,,1\nADNI1,42,f,f,2006-01-20,1\n"
    folder = save(DXSUM=TABLES["DXSUM"] + extra)
    assert visits(folder, "42")["diagnosis"].tolist() == ["MCI", "DEM", "MCI", "DEM", "DEM"]
    assert "nor a date, left out: 1" in notes(folder)


def test_conflicting_rows_are_refused_unless_one_is_a_later_edit(save, clean):
    dxsum = frame(TABLES["DXSUM"] + "ADNI1,42,m12,m12,2008-01-25,3\n")
    refused(save(DXSUM=dxsum), "DXSUM.csv, row 4", "row 10", "diagnosis")
    stamps = ["2020-01-01 10:00:00.0"] * 8 + ["2020-01-01 09:00:00.0"]
    assert digest(save(DXSUM=dxsum.assign(update_stamp=stamps))) == clean


def test_people_absent_from_a_table_are_kept_and_counted(save):
    folder = save(APOERES="RID,GENOTYPE\n42,3/4\n9,4/4\n", PTDEMOG=frame(TABLES["PTDEMOG"])[:1])
    assert visits(folder, "10042").loc[0, "AGE":"APOE4"].isna().all()
    assert "not in PTDEMOG: 1" in notes(folder)
    # Her only row says that she was widowed five years on.
    assert visits(folder, "42").loc[0, ["AGE", "PTMARRY"]].fillna("").tolist() == [70.6, ""]


def test_demographics_at_baseline_fill_the_blanks_of_screening(save):
    ptdemog = TABLES["PTDEMOG"] + "ADNI4,10042,4_bl,bl,2023-09-20,02/1958,1,14,1,4|5,1\n"
    first = visits(save(PTDEMOG=ptdemog), "10042").loc[0]
    assert first[["PTEDUCAT", "PTMARRY"]].tolist() == [14, "Domestic partnership"]


def test_the_registry_gives_dates_and_lists_visits_that_did_not_happen(save):
    registry = f"""{KEYS},EXAMDATE,RGCONDCT,VISTYPE
ADNI1,42,bl,bl,2007-01-15,1,-4
ADNI1,42,m06,m06,2007-07-15,0,-4
ADNI2,42,v11,m72,2013-01-15,,3
ADNI3,42,y1,m132,2018-01-15,,3
ADNI3,42,y2,m144,2019-01-15,,4
"""
    table = visits(save(REGISTRY=registry), "42")
    assert table["scheduled"].tolist() == [0, 12, 60, 120, 132]
    assert table["months"][1] * 365.25 / 12 == pytest.approx(375)


def test_freesurfer_rows_are_summed_checked_chosen_and_matched(save):
    scans = [
        scan("sc", "2007-01-05", 100, IMAGETYPE="Non-Accelerated T1"),
        scan("sc", "2007-01-05", 200, IMAGETYPE="Accelerated T1"),
        scan("nv", "2008-03-01", 300, TEMPQC="Fail", HIPPOQC="Pass"),
        scan("v06", "2012-02-20", 400, OVERALLQC="Hippocampus Only"),
        scan("nv", "2014-06-20", 500),
    ]
    older = pd.DataFrame([scan("m12", "2008-01-25", 900)])
    folder = save(UCSFFSX7=pd.DataFrame(scans), UCSFFSX_11_02_15=older)
    volumes = visits(folder, "42").loc[:, "Ventricles":"ICV"].fillna(0)
    assert volumes.to_numpy().tolist() == [
        [400, 200, 2500, 200, 200, 200, 1.5e6],
        [1200, 600, 7500, 0, 0, 0, 1.5e6],
        [0, 800, 0, 0, 0, 0, 1.5e6],
        [0] * 7,
    ]
    assert "no visit within 90 days, left out: 1" in notes(folder)
    table = visits(
        save(UCSFFSX_11_02_15=older.assign(ST19SV=1, ST78SV=1, ST20SV=1, ST79SV=1)), "42"
    )
    assert table["WholeBrain"][1] == 21 * 900 + 4


def test_a_scan_that_failed_as_a_whole_keeps_only_regions_that_passed(save):
    scans = pd.DataFrame([scan("sc", "2007-01-05", 100, OVERALLQC="Fail", VENTQC="Pass")])
    volumes = visits(save(UCSFFSX7=scans), "42").loc[0, "Ventricles":"ICV"]
    assert volumes.dropna().to_dict() == {"Ventricles": 400, "ICV": 1.5e6}


@pytest.mark.parametrize(
    ("code", "day", "expected"),
    [
        ("m12", "2008-02-20", [100, 200, 0, 0, 0]),
        ("m12", "2008-04-02", [100, 0, 200, 0, 0]),  # after the unscheduled diagnosis
        ("m12", "2012-02-20", [100, 0, 0, 200, 0]),
        ("m24", "2013-02-20", [100, 0, 0, 0, 0]),
    ],
)
def test_no_scan_goes_back_past_a_later_diagnosis(save, code, day, expected):
    diagnoses = TABLES["DXSUM"] + "ADNI1,42,uns1,uns1,2008-04-01,3\n"
    scans = pd.DataFrame([scan("sc", "2007-01-05", 50), scan(code, day, 100)])
    table = visits(save(DXSUM=diagnoses, UCSFFSX7=scans), "42")
    assert table["Hippocampus"].fillna(0).tolist() == expected


def test_fdg_is_the_meta_region_over_the_pons(save):
    rows = "42,m12,2008-02-20,MetaROI,1.5\n42,m12,2008-02-20,Top50PonsVermis,1.2\n"
    fdg = f"RID,VISCODE2,EXAMDATE,ROINAME,MEAN\n{rows}42,bl,2007-01-20,MetaROI,1.4\n"
    table = visits(save(UCBERKELEYFDG_8mm_02_17_23_05Mar2026=fdg), "42")
    assert table["FDG"].fillna(0).tolist() == [0, 1.25, 0, 0]
    older = fdg.replace("MetaROI", "Angular")
    refused(save(UCBERKELEYFDG_05_28_20=older), "'Angular'", "Download UCBERKELEYFDG_8mm")


def test_missing_tables_and_columns_are_named(save):
    refused(save(ADAS=None, APOERES=None), "ADAS, APOERES")
    refused(save(DXSUM=TABLES["DXSUM"].replace("DIAGNOSIS", "DX")), "DXSUM.csv", "DIAGNOSIS")
    refused(save(APOERES="RID,GENOTYPE\n"), "APOERES.csv", "no rows")
    refused(save() / "DXSUM.csv", "Name the folder")
    assert len(visits(save(DXSUM=None), "42", need_diagnoses=False)) == 3
