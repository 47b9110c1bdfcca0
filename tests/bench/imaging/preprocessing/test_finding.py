from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.imaging.preprocessing.choosing import UNKNOWN_FIELD, choose, mri_for
from bench.imaging.preprocessing.finding import find_scans
from bench.imaging.preprocessing.scan import Assessment, Outcome, Scan
from protocols.errors import InputError
from tests.bench.imaging.preprocessing.downloads import adni_folder, adni_nifti, dicom_series
from tests.bench.imaging.studies import noise, save


def chosen(root, any_scanner=False):
    visits, left_out = choose(find_scans(root, []), None, any_scanner)
    return visits, {o.scan.image_id or o.scan.description: o.result.reason for o in left_out}


def scan(description="MPRAGE", patient="999_S_4042", date="2012-03-07", **facts):
    return Scan(Path("x.nii"), (), "nifti", description, patient=patient, date=date, **facts)


def test_new_and_old_dicom_folders(tmp_path):
    dicom_series(adni_folder(tmp_path, image=10123456, patient="999_S_10042"), "ADNI_raw_{}.dcm")
    old = adni_folder(tmp_path).with_name("S77")
    old.mkdir()
    for image in (5, 6):
        dicom_series(old, f"ADNI_999_S_4042_MR_MPRAGE_br_raw_2012_{{}}_S77_I{image}.dcm", range(3))
    (old / "._ADNI_999_S_4042_I9.dcm").write_text("left by macOS")
    (tmp_path / "ADNI" / "loop").symlink_to(tmp_path)
    found = {
        (s.patient, s.image_id, s.date, len(s.files), s.tesla) for s in find_scans(tmp_path, [])
    }
    assert found == {
        ("999_S_10042", "10123456", "2012-03-07", 20, 3),
        ("999_S_4042", "5", "2012-03-07", 3, 3),
        ("999_S_4042", "6", "2012-03-07", 3, 3),
    }


def test_dicom_is_known_by_content_and_its_kind_by_its_header(tmp_path):
    for modality in ("MR", "PT", "CT"):
        (tmp_path / modality).mkdir()
        dicom_series(tmp_path / modality, "IM{}", range(2), modality=modality)
    visits, left_out = chosen(tmp_path)
    assert [(v[0].source.name, v[0].modality) for v in visits] == [("MR", "mri"), ("PT", "pet")]
    assert len(left_out) == 1


def test_the_filter_reads_headers_and_can_be_lifted(tmp_path):
    for image, tesla in enumerate(("1.494", "2.89362", "7"), 1):
        dicom_series(adni_folder(tmp_path, image=image), heights=range(2), tesla=tesla)
    save(adni_nifti(tmp_path, image=4), noise(0), np.diag([1, 1, 3, 1]))
    save(adni_nifti(tmp_path, image=5), noise(0), np.diag([1.5, 1, 1, 1]))
    visits, left_out = chosen(tmp_path)
    assert [[s.image_id for s in visit] for visit in visits] == [["2", "5"]]
    assert left_out == {"1": "Not 3 T", "3": "Not 3 T", "4": "Slices over 1.5 mm"}
    assert chosen(tmp_path, any_scanner=True)[1] == {}


def test_an_unknown_field_passes_only_for_those_who_entered_after_adni1(tmp_path):
    for image, rid in enumerate(("1999", "2000", "10042"), 1):
        adni_nifti(tmp_path, image=image, patient=f"999_S_{rid}")
    adni_nifti(tmp_path, "Co-registered,_Averaged", 4, patient="999_S_1999")
    assert chosen(tmp_path)[1] == {"1": UNKNOWN_FIELD}
    assert chosen(tmp_path, any_scanner=True)[1] == {}


def test_scans_that_only_their_folders_tell_apart_get_files_of_their_own(tmp_path):
    for visit in ("first", "second"):
        save(tmp_path / "999_S_4042" / visit / "T1.nii", noise(0))
        save(tmp_path / visit / "sub-01_T1w.nii", noise(0))
    assert len({visit[0].volume for visit in chosen(tmp_path)[0]}) == 4


def test_a_scan_in_another_patients_folder_is_refused(tmp_path):
    file = adni_nifti(tmp_path)
    file.rename(file.with_name(file.name.replace("4042", "4043")))
    with pytest.raises(InputError, match="another patient's folder"):
        find_scans(tmp_path, [])


@pytest.mark.parametrize("tracer", ["18FAV45", "18FAV1451", "18FFBB", "11CPIB"])
def test_calling_scans_pet_does_not_make_other_tracers_fdg(tracer):
    assert choose([scan(f"trc-{tracer}_rec-coregiso_pet")], "pet", False)[0] == []


@pytest.mark.parametrize(
    ("description", "modality"),
    [
        ("MP-RAGE_REPEAT", "mri"),
        ("Accelerated_Sag_IR-FSPGR", "mri"),
        ("Accelerated_Sagittal_MPRAGE__MSV21_", "mri"),
        ("MT1__GradWarp__N3m", "mri"),
        ("MPR____N3__Scaled", "mri"),
        ("ADNI_Brain_PET__Raw_FDG", "pet"),
        ("Coreg,_Avg,_Std_Img_and_Vox_Siz,_Uniform_6mm_Res", "pet"),
        ("Co-registered,_Averaged", "pet"),
        ("AV45_Co-registered,_Averaged", None),
        ("AV1451_Coreg,_Avg,_Standardized_Image_and_Voxel_Size", None),
        ("ADNI_Brain_PET__Raw", None),
        ("MPR__GradWarp__B1_Correction__Mask", None),
        ("Sagittal_3D_FLAIR", None),
        ("3_Plane_Localizer", None),
        ("Something_New", None),
    ],
)
def test_only_t1_and_fdg_are_wanted(description, modality):
    visits, _ = choose([scan(description)], None, False)
    assert [visit[0].modality for visit in visits] == [modality] * bool(modality)


MRI_ORDER = [
    "MPR__GradWarp__B1_Correction__N3__Scaled",
    "MPR-R__GradWarp__B1_Correction__N3__Scaled",
    "MPR__GradWarp",
    "MPRAGE",
    "MPRAGE_Repeat",
    "MPRAGE_GRAPPA2",
    "MPRAGE_ND",
]
PET_ORDER = [
    "Coreg, Avg, Std Img and Vox Siz, Uniform 6mm Res",
    "Coreg, Avg, Std Img and Vox Siz, Uniform Resolution",
    "Coreg, Avg, Standardized Image and Voxel Size",
    "Co-registered, Averaged",
    "Co-registered Dynamic",
    "ADNI Brain PET: Raw FDG",
]


@given(st.permutations(MRI_ORDER + PET_ORDER))
def test_the_order_within_a_visit_is_that_of_the_rule(descriptions):
    visits, _ = choose([scan(description) for description in descriptions], None, False)
    assert [[s.description for s in visit] for visit in visits] == [MRI_ORDER, PET_ORDER]


def test_a_rescan_shares_its_visit_but_a_reused_code_does_not():
    days = [
        ("2012-03-07", "v02"),
        ("2012-04-01", "v03"),
        ("2012-06-01", "v04"),
        ("2017-01-01", "sc"),
    ]
    visits, _ = choose([scan(date=date, visit_code=code) for date, code in days], None, False)
    assert [[s.visit_code for s in visit] for visit in visits] == [["v02", "v03"], ["v04"], ["sc"]]


def test_pet_takes_the_nearest_mri_that_is_not_from_a_later_visit():
    mris = [Outcome(scan(date=date), Assessment("done")) for date in ("2012-01-01", "2013-01-01")]
    assert mri_for(scan(date="2012-12-01"), mris) is mris[1]
    assert mri_for(scan(date="2012-09-01"), mris) is mris[0]
    assert mri_for(scan(date="2011-01-01"), mris) is None


def test_bids_and_caps(tmp_path):
    mni = "space-MNI152NLin2009cSym"
    for session, tesla in (("M00", "1.5"), ("M006", "3.0")):
        stem = f"sub-ADNI999S10042_ses-{session}"
        bids = tmp_path / "BIDS/sub-ADNI999S10042" / f"ses-{session}"
        caps = tmp_path / "CAPS/subjects/sub-ADNI999S10042" / f"ses-{session}" / "t1_linear"
        save(bids / f"anat/{stem}_T1w.nii.gz", noise(0))
        listed = f"filename\tmri_field\nanat/{stem}_T1w.nii.gz\t{tesla}\n"
        (bids / f"{stem}_scans.tsv").write_text(listed)
        for crop in ("", "_desc-Crop"):
            save(caps / f"{stem}_{mni}{crop}_res-1x1x1_T1w.nii.gz", noise(0))
    for tracer in ("18FFDG", "18FAV45"):
        save(bids / f"pet/{stem}_trc-{tracer}_rec-coregiso_pet.nii.gz", noise(0))
    (mri, pet), left_out = chosen(tmp_path)
    assert {(s.patient, s.visit_code) for s in mri + pet} == {("999_S_10042", "m06")}
    assert [s.description for s in mri + pet] == [
        f"{mni}_res-1x1x1_T1w",
        f"{mni}_desc-Crop_res-1x1x1_T1w",
        "T1w",
        "trc-18FFDG_rec-coregiso_pet",
    ]
    assert list(left_out.values()).count("Not 3 T") == 3


def test_a_bids_sidecar_gives_the_field(tmp_path):
    save(tmp_path / "sub-01_ses-bl_T1w.nii.gz", noise(0))
    (tmp_path / "sub-01_ses-bl_T1w.json").write_text('{"MagneticFieldStrength": 1.5}')
    assert chosen(tmp_path) == ([], {"T1w": "Not 3 T"})


def test_a_folder_without_scans_is_refused(tmp_path):
    (tmp_path / "download.zip").write_text("")
    with pytest.raises(InputError, match="Unpack"):
        find_scans(tmp_path, [])
