import pytest

from tests.bench.datasets.made_up import digest, notes, refused, visits, write

PARTICIPANTS = """\
participant_id,sex,age_bl,education_level,marital_status,ethnic_cat,apoe4,diagnosis_sc
sub-ADNI999S10042,F,71.5,16,Married,Not Hisp/Latino,1,LMCI
sub-ADNI999S0007,M,80,12,Widowed,Unknown,n/a,CN
"""
ITEMS = ",".join(f"neurobat_{item}" for item in (*(f"avtot{n}" for n in range(1, 6)), "avdel30min"))
SESSIONS = f"""\
session_id,examination_date,diagnosis,adas11,adas13,ravlt_immediate,{ITEMS},adni_hippocampus_vol
ses-M000,2023-01-15,MCI,10,17,33,4,6,7,8,8,3,6800
ses-M048,2027-02-14,AD,20,n/a,n/a,4,4,4,4,3,-1,n/a
"""
SUBJECT = "sub-ADNI999S10042"


def bids(folder, sessions=SESSIONS, participants=PARTICIPANTS, subject=SUBJECT):
    write(folder / "participants.tsv", participants.replace(",", "\t"))
    write(folder / subject / f"{subject}_sessions.tsv", sessions.replace(",", "\t"))
    return folder


def test_what_is_read(tmp_path):
    table = visits(bids(tmp_path))
    assert table["patient"].tolist() == ["10042", "10042"]
    assert table["diagnosis"].tolist() == ["MCI", "DEM"]
    assert table["scheduled"].tolist() == [0, 48]
    scores = table.loc[:, "RAVLT_immediate":"RAVLT_perc_forgetting"].fillna(99)
    assert scores.to_numpy().tolist() == [[33, 4, 5, 62.5], [19, -1, 99, 99]]
    assert table.loc[0, ["AGE", "PTGENDER", "Hippocampus"]].tolist() == [71.5, "Female", 6800]
    assert "without sessions, left out: 1" in notes(tmp_path)


def test_session_labels_of_either_width(tmp_path):
    assert digest(bids(tmp_path / "old", SESSIONS.replace("ses-M0", "ses-M"))) == digest(
        bids(tmp_path / "new")
    )


def test_a_person_whom_participants_tsv_lacks(tmp_path):
    bids(bids(tmp_path), subject="sub-ADNI999S0042")
    assert visits(tmp_path, "42")["AGE"].isna().all()
    assert "not in participants.tsv: 1" in notes(tmp_path)


def test_caps_takes_its_tables_from_the_bids_beside_it(tmp_path):
    (tmp_path / "CAPS" / "subjects" / SUBJECT).mkdir(parents=True)
    refused(tmp_path / "CAPS", "no diagnoses")
    assert digest(bids(tmp_path / "BIDS")) == digest(tmp_path / "CAPS") == digest(tmp_path)


@pytest.mark.parametrize("label", ["n/a", "month 48"])
def test_a_session_without_a_label(tmp_path, label):
    refused(bids(tmp_path, SESSIONS.replace("ses-M048", label)), "_sessions.tsv, row 3")


def test_another_study_in_bids(tmp_path):
    refused(bids(tmp_path, participants=PARTICIPANTS.replace("ADNI", "AIBL")), "cohort.toml")
