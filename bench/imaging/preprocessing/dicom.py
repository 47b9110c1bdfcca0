"""DICOM series: what a header says, and conversion by dcm2niix."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import dcm2niix
import numpy as np
import SimpleITK as sitk

from bench.imaging.nifti import read_volume
from bench.imaging.preprocessing.scan import Unusable

TAGS = {
    "date": "0008|0020",
    "modality": "0008|0060",
    "description": "0008|103e",
    "slice_mm": "0018|0050",
    "tesla": "0018|0087",
    "position": "0020|0032",
}
# dcm2niix warns of these and still writes a volume, with the gap closed up.
GAPS = re.compile(
    "interslice distance varies|missing images|slice positions repeated|not divisible", re.I
)
INCOMPLETE = "Incomplete: slices are missing, repeated or damaged"


def is_dicom(file: Path) -> bool:
    if file.suffix.lower() in (".dcm", ".ima"):
        return True
    if file.name == "DICOMDIR" or not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(132)[128:] == b"DICM"


def read_header(file: Path) -> dict[str, str]:
    """The `TAGS` that the file has. A damaged file has none, and is set aside at conversion."""
    reader = sitk.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    reader.SetFileName(str(file))
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return {}
    return {
        name: reader.GetMetaData(tag).strip(" \0")
        for name, tag in TAGS.items()
        if reader.HasMetaDataKey(tag)
    }


def read_series(files: Sequence[Path]) -> tuple[np.ndarray, np.ndarray]:
    with TemporaryDirectory() as scratch:
        # dcm2niix takes a whole folder, and ADNI's older folders hold several images.
        for number, file in enumerate(files):
            shutil.copyfile(file, Path(scratch, f"{number}.dcm"))
        run = dcm2niix.main(
            ["-g", "i", "-b", "n", "-z", "n", "-f", "scan", "-o", scratch, scratch],
            capture_output=True,
            text=True,
            errors="replace",
        )
        made = sorted(Path(scratch).glob("*.nii"))
        if GAPS.search(run.stdout + run.stderr):
            raise Unusable(INCOMPLETE)
        if run.returncode or not made:
            raise Unusable("Damaged: dcm2niix cannot convert the series")
        if len(made) > 1:
            raise Unusable(f"Ambiguous: the files make {len(made)} volumes, not one")
        values, affine = read_volume(made[0])
        if values.ndim == 4 and not _frames_are_whole(files, values.shape[3]):
            raise Unusable(INCOMPLETE)
        return np.array(values), affine


def _frames_are_whole(files: Sequence[Path], frames: int) -> bool:
    """Whether each frame has every slice. dcm2niix checks only that the file count divides."""
    stated = [header["position"] for header in map(read_header, files) if "position" in header]
    if len(stated) <= frames:
        return True  # A file holds a whole frame, or all of them.
    positions = np.array([position.split("\\") for position in stated], float)
    heights = np.sort(positions[:, np.ptp(positions, axis=0).argmax()])
    even = np.linspace(heights[0], heights[-1], len(heights) // frames).repeat(frames)
    return len(even) == len(heights) and np.allclose(heights, even, atol=0.2)
