import numpy as np
import pandas as pd
import pytest

from bench.datasets.read import read_dataset
from bench.datasets.simulation import FORMS, simulate, write_simulation
from protocols.errors import InputError
from protocols.hashing import fingerprint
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

NAN = np.nan
MERGED = frame(ADNIMERGE).assign(
    MMSE=[28, 27, -1, None, 30, 29],
    ABETA=["<200", None, "650.5", None, ">1700", None],
    mPACC=[-4.25, "-1.5E-00", -7.5, None, "1.25E-00", -4],
    MMSE_bl=[28] * 4 + [30] * 2,
    HAND=["Left", None, None, None, "-4", "Right"],
    rank=[1, 2, 3, 4, 5, 6],
)
# Patient 42 is seen on 2006-01-15, 2006-07-20 and, with dementia, 2007-02-14.
PLASMA = """\
RID,VISCODE2,EXAMDATE,pT217_F,NFL
42,sc,2005-12-20,2.5E-01,10
42,m06,2007-02-20,0.75,11
42,,2007-12-01,0.9,12
4100,bl,2011-09-23,0.125,13
4100,bl,2011-09-23,0.375,13
4100,m24,2013-09-30,-4,14
77,bl,2006-01-01,0.5,15
"""
NACC = """\
NACCID,NACCADC,NACCFDYS,VISITYR,VISITMO,NACCYOD,NACCMOD,NACCUDSD,NACCAGE,SEX,EDUC,NACCNE4S,\
NACCMMSE,CDRSUM,BOSTON,NACCIDEM
A,11,0,2010,3,2013,3,1,70,2,12,1,29,0,28,1
A,22,366,2011,3,2013,3,4,71,2,12,1,22,99,96,1
B,22,0,2010,5,8888,88,3,75,1,16,0,26,1.5,-4,0
B,22,400,2011,6,8888,88,3,76,1,16,0,26,2,24,0
"""


def column(path, name, **options):
    return visits(path, columns=[name], **options)[name].tolist()


def same(found, expected):
    np.testing.assert_array_equal(found, expected)


@pytest.fixture
def merged(tmp_path):
    return write(tmp_path / "ADNIMERGE.csv", MERGED)


def test_adnimerges_own_columns_are_cleaned_and_sorted_into_kinds(merged, tmp_path):
    names = ["MMSE", "ABETA", "mPACC", "MMSE_bl", "HAND", "rank"]
    table = visits(merged, columns=[*names, "ADAS13", "Hippocampus"])
    # Patient 4100 comes first.
    same(table["MMSE"], [30, 29, 28, 27, NAN, NAN])
    same(table["ABETA"], [1700, NAN, 200, NAN, 650.5, NAN])
    same(table["mPACC"], [1.25, NAN, -4.25, -1.5, -7.5, NAN])
    same(table["rank"], [5, 6, 1, 2, 3, 4])
    assert table["HAND"].tolist()[1:3] == ["right", "left"]
    assert pd.isna(table["HAND"][0])
    cohort = read_dataset(merged, columns=[*names, "ADAS13"]).cohort
    assert cohort.added == tuple(sorted(names))
    assert cohort.patients.static.names[7:] == ("HAND", "MMSE_bl")
    assert digest(merged) == digest(write(tmp_path / "plain.csv", ADNIMERGE))
    assert fingerprint(read_dataset(MERGED, columns=names).cohort) == fingerprint(cohort)


def test_a_models_column_keeps_its_kind_in_a_cohort_of_first_visits():
    cohort = read_dataset(MERGED.query("VISCODE == 'bl'"), scales=["MMSE"], static=["ABETA"]).cohort
    assert (cohort.patients.scales.names[-1], cohort.patients.static.names[-1]) == ("MMSE", "ABETA")
    assert not cohort.added


def test_a_table_beside_adnimerge_is_joined_and_never_moves_back(merged, tmp_path):
    write(tmp_path / "All_Subjects_PLASMA_05Mar2026.csv", PLASMA)
    write(tmp_path / "All_Subjects_PLASMA_05Apr2025.csv", PLASMA.replace("0.75", "0.5"))
    write(tmp_path / "broken.xlsx", "no workbook")
    # The sample coded m06 was drawn after the diagnosis at m12.
    same(column(merged, "pT217_F"), [0.25, NAN, 0.25, NAN, 0.75, NAN])
    write(tmp_path / "labs" / "BLENNOW.csv", "RID,EXAMDATE,NFL\n42,2006-01-30,1\n42,2006-07-01,2\n")
    with pytest.raises(InputError, match=r"PLASMA\.NFL or BLENNOW\.NFL"):
        column(merged, "NFL")
    same(column(merged, "blennow.NFL"), [NAN, NAN, 1, 2, NAN, NAN])
    with pytest.raises(InputError, match=r"closest names are pT217_F.*broken\.xlsx"):
        column(merged, "ptau217_F")


def test_raw_tables_answer_to_adnimerges_names(tmp_path):
    merged = write(tmp_path / "ADNIMERGE.csv", ADNIMERGE)
    write(tmp_path / "MMSE.csv", "RID,VISCODE,VISDATE,MMSCORE\n4100,v01,2011-06-01,30\n42,f,,9\n")
    write(tmp_path / "UPENNBIOMK_ROCHE_ELECSYS.csv", "RID,VISCODE2,ABETA42\n4100,bl,2100\n")
    scans = "RID,SCANDATE,TRACER,SUMMARY_SUVR,CENTILOIDS\n4100,2011-10-01,FBP,1.1,-4\n"
    write(tmp_path / "UCBERKELEY_AMY_6MM.csv", scans + "4100,2013-10-01,FBB,1.3,-1\n")
    table = visits(merged, "4100", columns=["MMSE", "ABETA", "ABETA42", "AV45", "CENTILOIDS"])
    assert table.loc[0, ["MMSE", "ABETA", "ABETA42", "AV45"]].tolist() == [30, 1700, 2100, 1.1]
    same(table["CENTILOIDS"], [-4, -1])
    with pytest.raises(InputError, match="mixes tracers"):
        column(merged, "SUMMARY_SUVR")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("DX", "the diagnosis"),
        ("DX.bl", "the diagnosis"),
        ("DXSUM.DIAGNOSIS", "the diagnosis"),
        ("NPBRAAK", "happened later"),
        ("RID", "an id"),
        ("EXAMDATE", "a date"),
        ("Years_bl", "a time"),
        ("drawn", "a date"),
        ("SITE", "split_by"),
        ("adas13", "column ADAS13 under another name"),
        ("TOTAL13", "column ADAS13 under another name"),
        ("MMES", "closest names are MMSE"),
        ("FAQ", "in the table FAQ"),
        ("unmatched", "no value at any visit"),
        ("by_region", "one row a visit"),
    ],
)
def test_what_must_not_or_cannot_be_read_is_refused(merged, tmp_path, name, words):
    write(tmp_path / "NEUROPATH_05Mar2026.csv", "RID,NPBRAAK\n42,5\n")
    write(tmp_path / "A.csv", "RID,EXAMDATE,drawn,unmatched\n42,2020-01-15,2020-01-15,1\n")
    write(tmp_path / "B.csv", "RID,VISCODE,by_region\n42,bl,1\n42,bl,2\n")
    with pytest.raises(InputError, match=words):
        column(merged, name)


def test_every_form_gives_the_simulated_biomarkers_and_sites(tmp_path):
    simulation = simulate(patients=25, biomarkers=True, sites=4)
    truth = simulation.table.assign(RID=simulation.table["RID"].astype(str))
    truth = truth.sort_values(["RID", "M"])
    people = truth.drop_duplicates("RID")
    for form in FORMS:
        path = write_simulation(simulation, tmp_path / form, form)
        cohort = read_dataset(path, columns=simulation.biomarkers).cohort
        same(cohort.patients.scales.select(["PTAU", "ABETA40"]).values, truth[["PTAU", "ABETA40"]])
        same(cohort.attributes["site"], people["SITE"].astype(str))
        same(cohort.attributes["phase"], people["ORIGPROT"])


def test_adnis_first_site_and_dates_of_death(tmp_path):
    path = write(tmp_path / "ADNIMERGE.csv", ADNIMERGE.replace("999_S_0042", "011_S_0042", 1))
    before = digest(path)
    assert "death" not in read_dataset(path).cohort.attributes
    write(tmp_path / "RECADV.csv", "RID,AEHDTHDT\n42,-4\n42,01/15/2009\n4100,\n")
    attributes = read_dataset(path).cohort.attributes
    same(attributes["site"], ["999", "011"])
    same(attributes["phase"], ["ADNI2", "ADNI1"])
    same(attributes["death"].round(1), [NAN, 36])
    assert digest(path) == before


def with_deaths(folder, first, second):
    write(folder / "RECADV.csv", f"RID,AEHDTHDT\n42,{first}\n42,-4\n4100,{second}\n")
    return read_dataset(write(folder / "ADNIMERGE.csv", ADNIMERGE)).cohort


@pytest.mark.parametrize(
    "spelling", ["%F", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y"]
)
def test_dates_of_death_as_a_spreadsheet_saves_them(tmp_path, spelling):
    dates = pd.to_datetime(["2009-01-15", "2014-03-10"]).strftime(spelling)
    same(with_deaths(tmp_path, *dates).attributes["death"].round(1), [29.5, 36])


@pytest.mark.parametrize("withheld", ["2014", "--/--/2014", "03/--/2014", "2014-xx-xx"])
def test_a_death_without_its_day_is_in_the_middle_of_its_year(tmp_path, withheld):
    same(with_deaths(tmp_path, "01/15/2009", withheld).attributes["death"].round(1), [33.2, 36])


@pytest.mark.parametrize("dates", [("01/02/2009", "03/10/2014"), ("39828", "41708")])
def test_ambiguous_dates_of_death_are_not_guessed(tmp_path, dates):
    cohort = with_deaths(tmp_path, *dates)
    assert "death" not in cohort.attributes
    assert any("Deaths are not counted" in note for note in cohort.source.notes)


def test_a_described_cohorts_other_columns(tmp_path):
    toml = COHORT_TOML.replace(', "z"', "").replace(', "sex"', "") + "missing = { tau = [999] }\n"
    for table in ("csf", "blood"):
        toml += f'[[join]]\ntable = "{table}.csv"\ncolumns = ["{table}"]\n'
        toml += 'time = { column = "day", unit = "days" }\n'
    write(tmp_path / "csf.csv", "id,day,csf,tau,nfl\nP1,3,1,20,7\nP1,360,1,25,8\nP2,9,1,999,9\n")
    write(tmp_path / "blood.csv", "id,day,blood,nfl\nP1,3,1,70\nP1,360,1,80\n")
    path = described(tmp_path, toml=toml.replace('["mmse"', '["mmse", "csf", "blood"'))
    table = visits(path, columns=["z", "sex", "tau", "blood.nfl"])
    same(table["z"], [0.412, -1.5, -0.25, -2])
    same(table["tau"], [20, 25, NAN, NAN])
    same(table["blood.nfl"], [70, 80, NAN, NAN])
    assert read_dataset(path, columns=["sex"]).cohort.patients.static.names == ("age", "sex")
    faults = {
        "nfl": "csf.nfl or blood.nfl",
        "stage": "diagnosis",
        "day": "a time",
        "tua": "are tau",
    }
    for name, words in faults.items():
        with pytest.raises(InputError, match=words):
            column(path, name)
    refused(described(tmp_path, toml=COHORT_TOML + "missing = { MMSE = [99] }"), "MMSE", "spelling")


def test_a_described_cohorts_site_and_deaths(tmp_path):
    table = frame(VISITS).assign(centre=["b", "a", None, "a"], died=[None, 731, None, None])
    toml = COHORT_TOML + 'site = "centre"\ndeath = "died"\n'
    path = described(tmp_path, table, toml)
    attributes = read_dataset(path).cohort.attributes
    same(attributes["site"], ["b", "a"])
    same(attributes["death"].round(1), [24, NAN])
    assert digest(path) == digest(described(tmp_path / "plain"))
    with pytest.raises(InputError, match="happened later"):
        column(path, "died")
    refused(described(tmp_path, table.assign(died=[0, 0, 1, 1]), toml), "after the patient's death")


def test_a_wide_table_whose_first_wave_has_no_suffix(tmp_path):
    wide = """\
id,age,sex,day,stage,mmse,z,hip,day_2,stage_2,mmse_2,z_2,hip_2,tau,tau_2,day_of_birth,apoe
P1,70.5,male,0,CN,29,0.412,7123,365,MCI,27,-1.5,,1,2,3,1
P2,80,female,10,MCI,25,-0.25,6010,740,DEM,,-2,5800,3,4,30,0
"""
    path = described(tmp_path, wide)
    assert digest(path) == digest(described(tmp_path / "long"))
    same(column(path, "tau"), [1, 2, 3, 4])
    same(column(path, "apoe"), [1, 1, 0, 0])


def test_the_known_cohorts(tmp_path):
    nacc = write(tmp_path / "nacc.csv", NACC)
    same(column(nacc, "CDRSUM"), [0, NAN, 1.5, 2])
    attributes = read_dataset(nacc).cohort.attributes
    same(attributes["site"], ["11", "22"])
    same(attributes["death"].round(1), [36, NAN])
    same(column(nacc, "BOSTON", scales=["BOSTON"]), [28, NAN, NAN, 24])
    paquid = "ID,MMSE,BVRT,IST,HIER,CESD,age,agedem,dem,age_init,CEP,male\n"
    paquid = write(tmp_path / "paquid.csv", paquid + "1,26,10,37,2,11,68.5,68.5,0,67.4,1,1\n")
    oasis = "Subject ID,Group,MR Delay,M/F,Hand,Age,EDUC,SES,MMSE,CDR,eTIV,nWBV,ASF\n"
    oasis = write(tmp_path / "oasis.csv", oasis + "A,Converted,0,M,R,87,14,2,27,0,1987,0.7,0.9\n")
    assert column(oasis, "Hand") == ["r"]
    barred = {nacc: ["NACCIDEM", "NACCYOD"], paquid: ["dem", "agedem"], oasis: ["Group", "CDR"]}
    for path, names in barred.items():
        for name in names:
            with pytest.raises(InputError, match=f"{name} cannot be an input"):
                column(path, name)
