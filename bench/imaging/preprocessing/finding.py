"""The scans and image lists in a folder, with what their names and headers say."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

from bench.datasets.adni.ids import rid_of
from bench.datasets.tables.load import load_table
from bench.imaging.nifti import voxel_mm
from bench.imaging.preprocessing.dicom import is_dicom, read_header
from bench.imaging.preprocessing.lists import measurement, read_lists, with_lists
from bench.imaging.preprocessing.scan import Scan
from protocols.errors import InputError

NIFTI = (".nii", ".nii.gz", ".img", ".img.gz")
UNREAD = (".v", ".i")
LISTS = (".csv", ".xlsx", ".xls")
PTID = r"(?P<patient>\d{3}_S_\d{4,})"
# Later patterns overrule earlier ones.
ADNI_NAMES = (
    rf".*(?<!\d){PTID}",
    rf"/ADNI_{PTID}_(?:MR|PT)_(?P<description>[^/]*?)(?:_[Bb]r_[^/]*)?$",
    rf"/{PTID}/(?P<description>[^/]+)/(?P<date>\d{{4}}-\d\d-\d\d)[^/]*/",
    r"[/_]S(?P<series_id>\d+)(?:/|_I\d+\.)[^/]+$",
    r"/I(?P<image_id>\d+)/[^/]+$",
    r"_I(?P<image_id>\d+)\.[^/]+$",
)
BIDS_NAME = re.compile(r"(sub-[a-zA-Z0-9]+)(?:_sess?-([a-zA-Z0-9]+))?_(.+?)\..+")


def find_scans(source: Path, lists: Sequence[Path], written: Sequence[Path] = ()) -> list[Scan]:
    """The scans in `source`, which must not overlap the `written` folders, even through links."""
    scans, tables = [], []
    for files in _folders(source, [folder.resolve() for folder in written]):
        series = defaultdict(list)
        for file in files:
            name = file.name.lower()
            if name.endswith(NIFTI):
                scans.append(_nifti(file))
            elif name.endswith(UNREAD):
                scans.append(replace(Scan(file, (file,), "other", file.stem), **_adni(file)))
            elif name.endswith(LISTS):
                tables.append(file)
            elif is_dicom(file):
                series[_adni(file).get("image_id")].append(file)
        scans += map(_dicom, series.values())
    if not scans:
        raise InputError(f"{source} holds no NIfTI or DICOM scan. Unpack any archives first.")
    scans = [replace(scan, date=_day(scan.date)) for scan in scans]
    return _with_bids_twins(with_lists(scans, read_lists(lists, tables)))


def _folders(source: Path, written: list[Path]) -> Iterator[list[Path]]:
    if source.is_file():
        _refuse_overlap(source, written)
        yield [source]
        return
    seen = set()
    for folder, below, names in os.walk(source, onerror=_raise, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            below.clear()
            continue
        seen.add(real)
        _refuse_overlap(Path(folder), written)
        below[:] = sorted(name for name in below if not name.startswith("."))
        yield [Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$"))]


def _refuse_overlap(path: Path, written: list[Path]) -> None:
    real = path.resolve()
    if any(real.is_relative_to(folder) or folder.is_relative_to(real) for folder in written):
        raise InputError(f"--out overlaps the input at {path}. Choose a folder outside it.")


def _raise(error: OSError) -> None:
    """`os.walk` would pass over a folder that it cannot read."""
    raise error


def _adni(file: Path) -> dict:
    matches = (re.search(pattern, file.as_posix()) for pattern in ADNI_NAMES)
    named = [fact for match in matches if match for fact in match.groupdict().items()]
    patients = {rid_of(value) for key, value in named if key == "patient"}
    if len(patients) > 1:
        raise InputError(f"{file} is in another patient's folder. Move it.")
    return dict(named) if patients else {}


def _dicom(files: list[Path]) -> Scan:
    header, folder = read_header(files[0]), files[0].parent
    scan = Scan(
        folder,
        tuple(files),
        "dicom",
        description=header.get("description", ""),
        series="PET" if header.get("modality") == "PT" else header.get("modality", ""),
        date=header.get("date", ""),
        tesla=measurement(header.get("tesla")),
        slice_mm=measurement(header.get("slice_mm")),
    )
    return replace(scan, **_adni(files[0]))


def _day(text: str) -> str:
    """YYYY-MM-DD, or nothing for the dates that anonymisers make up."""
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        return ""


def _nifti(file: Path) -> Scan:
    scan = Scan(file, (file,), "nifti", slice_mm=_slice_mm(file), tesla=_sidecar_tesla(file))
    if not (bids := BIDS_NAME.fullmatch(file.name)):
        return replace(replace(scan, description=file.name.split(".")[0]), **_adni(file))
    patient = re.sub(r"sub-ADNI(\d{3})S(\d+)", r"\1_S_\2", bids[1])
    code = re.sub(r"^m(\d+)$", lambda month: f"m{int(month[1]):02}", (bids[2] or "").lower())
    tesla = scan.tesla or _clinica_tesla(file)
    return replace(scan, patient=patient, visit_code=code, description=bids[3], tesla=tesla)


def _slice_mm(file: Path) -> float | None:
    try:
        sizes = voxel_mm(file)
    except InputError:
        return None  # Processing reports the fault.
    # Isotropic voxels may come from resampling, so they do not give the slice thickness.
    return max(sizes) if max(sizes) - min(sizes) > 0.01 else None


def _sidecar_tesla(file: Path) -> float | None:
    sidecar = file.with_name(file.name.split(".")[0] + ".json")
    if not sidecar.is_file():
        return None
    try:
        return measurement(dict(json.loads(sidecar.read_bytes())).get("MagneticFieldStrength"))
    except (ValueError, TypeError) as error:
        raise InputError(f"{sidecar} is not a JSON object: {error}. Correct it.") from None


def _clinica_tesla(file: Path) -> float | None:
    for path in file.parent.parent.glob("sub-*_scans.tsv"):
        table = load_table(path, ("filename", "mri_field"))
        for name, field in zip(table.text("filename"), table.text("mri_field"), strict=True):
            if Path(str(name)).name == file.name:
                return measurement(field)
    return None


def _with_bids_twins(scans: list[Scan]) -> list[Scan]:
    """CAPS does not record the scanner, but the BIDS scan that it was made from does."""
    tesla = {(s.patient, s.visit_code): s.tesla for s in scans if s.description == "T1w"}
    return [
        replace(scan, tesla=scan.tesla or tesla.get((scan.patient, scan.visit_code)))
        if "space-" in scan.description
        else scan
        for scan in scans
    ]
