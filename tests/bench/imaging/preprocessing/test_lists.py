import pytest

from bench.imaging.preprocessing.finding import find_scans
from protocols.errors import InputError
from tests.bench.imaging.preprocessing.downloads import adni_file, adni_nifti
from tests.bench.imaging.studies import noise, save

COLLECTION = (
    '"Image Data ID","Subject","Group","Visit","Modality","Description","Acq Date","Format"\n'
    '"I12","999_S_4042","MCI","v05","MRI","MPRAGE","3/07/2012","NiFTI"\n'
)
SEARCH = (
    "Subject ID,Visit,Study Date,Description,Imaging Protocol,Image ID\n"
    "999_S_4042,{},3/07/2012,MPRAGE,Slice Thickness=1.2;Mfg Model=Trio;Field Strength=2.9,12\n"
)


def found(root, *lists):
    """What is known of a file that has been moved out of its folders."""
    save(root / adni_file(root / ".away", image=12).name, noise(0))
    for number, text in enumerate(lists):
        (root / f"list{number}.csv").write_text(text, encoding="utf-8")
    (scan,) = find_scans(root, [])
    return scan.visit_code, scan.date, scan.tesla, scan.slice_mm


@pytest.mark.parametrize(
    ("text", "code", "tesla", "slice_mm"),
    [
        (COLLECTION, "v05", None, None),
        (COLLECTION.replace("I12", "12").replace("3/07/2012", "2012/03/07"), "v05", None, None),
        (SEARCH.format("ADNI2 Month 6-New Pt"), "m6", 2.9, 1.2),
        ("image_id,subject_id,image_date\n12,999_S_4042,2012-03-07", "", None, None),
        (
            "image_id,subject_id,image_visit,image_date,series_type,magnetic_field_strength\n"
            "12,999_S_4042,v05,2012-03-07,T1w,1.5",
            *("v05", 1.5, None),
        ),
        (
            "\ufeffMy list\n\nIMAGE_ID;ParticipantID;VISCODE2;StudyDate;MagneticFieldStrength;"
            "SliceThickness\n12;999_S_4042;m06;2012-03-07;3;1,2",
            *("m06", 3, 1.2),
        ),
        (
            "SubjectID,Visit,MagStrength,Sequence,ScanDate,SeriesID,ImageUID\n"
            "999_S_4042,ADNI Screening,1.5,MPRAGE,2012-03-07,77,12",
            *("bl", 1.5, None),
        ),
    ],
)
def test_every_kind_of_list(tmp_path, text, code, tesla, slice_mm):
    assert found(tmp_path, text) == (code, "2012-03-07", tesla, slice_mm)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("ADNI1/GO Month 12", "m12"),
        ("ADNI2 Screening MRI-New Pt", "bl"),
        ("ADNI2 Year 1 Visit", "v11"),
        ("ADNI3 Year 2 Visit", "y2"),
        ("ADNI4 Month 12", "4_m12"),
        ("ADNI3 Initial Visit-Cont Pt", ""),
        ("No Visit Defined", ""),
        ("=1+1", ""),
    ],
)
def test_long_visit_names(tmp_path, name, code):
    assert found(tmp_path, SEARCH.format(name))[0] == code


def test_a_date_that_could_be_day_first_is_not_guessed(tmp_path):
    padded = COLLECTION.replace("3/07", "03/07")
    assert found(tmp_path, padded)[:2] == ("v05", "")
    assert found(tmp_path, padded + "I13,999_S_4042,,,,,03/27/2012,\n")[1] == "2012-03-07"
    assert found(tmp_path, padded + "I13,999_S_4042,,,,,27/03/2012,\n")[1] == "2012-07-03"


def test_lists_add_up_and_other_tables_are_passed_over(tmp_path):
    qc = "image_id,ParticipantID,VISCODE2,MagneticFieldStrength\n12,999_S_4042,m06,3\n"
    merged = "PTID,VISCODE2,IMAGEUID\n999_S_4042,m48,12\n"
    assert found(tmp_path, merged, COLLECTION, qc, "a,b\n")[:3] == ("m06", "2012-03-07", 3)


def test_an_unlisted_id_takes_what_its_day_agrees_on(tmp_path):
    adni_nifti(tmp_path, image=99)
    rows = "image_id,subject_id,image_visit,image_date,magnetic_field_strength\n"
    rows += "1,999_S_4042,v05,2012-03-07,1.5\n"
    for more, tesla in (("", 1.5), ("2,999_S_4042,v05,2012-03-07,3\n", None)):
        (tmp_path / "list.csv").write_text(rows + more)
        (scan,) = find_scans(tmp_path, [])
        assert (scan.visit_code, scan.tesla) == ("v05", tesla)


def test_a_series_tells_apart_two_scanners_of_one_day(tmp_path):
    file = adni_nifti(tmp_path, image=98)
    file.with_name(file.name.replace("S77_I98", "S78_I99")).write_bytes(file.read_bytes())
    (tmp_path / "Manifest.csv").write_text(
        "image_id,subject_id,series_id\n1,999_S_4042,77\n2,999_S_4042,78\n"
    )
    (tmp_path / "Key_MRI.csv").write_text(
        "image_id,subject_id,image_date,magnetic_field_strength\n"
        "1,999_S_4042,2012-03-07,1.5\n2,999_S_4042,2012-03-07,3\n"
    )
    assert {s.image_id: s.tesla for s in find_scans(tmp_path, [])} == {"98": 1.5, "99": 3}


def test_a_search_without_image_ids_is_matched_by_day(tmp_path):
    adni_nifti(tmp_path)
    (tmp_path / "list.csv").write_text(SEARCH.format("bl").replace("Image ID", "Weight"))
    assert find_scans(tmp_path, [])[0].tesla == 2.9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("I12", "1.2E+7", "row 2.*not an image id"),
        ("999_S_4042", "999_S_4043", "another patient"),
        ("Format", "Field Strength", "row 2.*not a number"),
        ("3/07/2012", "soon", "row 2.*not a date"),
    ],
)
def test_bad_lists_are_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        found(tmp_path, COLLECTION.replace(old, new))
