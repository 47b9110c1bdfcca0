"""Reading and writing volumes, in RAS+ orientation."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import nibabel as nib
import numpy as np
from nibabel.affines import voxel_sizes
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from bench.imaging.space import grid_affine
from protocols.errors import InputError

SIMULATED = b"simulated by dementia-bench"


def read_volume(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Values (x, y, z[, frames]) and their affine, whatever the file's order of axes."""
    with _opened(path) as image:
        _verify_crc(Path(image.file_map["image"].filename or path))
        image = nib.squeeze_image(image)
        if image.ndim not in (3, 4):
            raise InputError(f"{path} has shape {image.shape}, which is not a volume.")
        image = nib.as_closest_canonical(image)
        return image.get_fdata(dtype=np.float32), image.affine


def is_intact(path: Path) -> bool:
    """Whether a gzip file is whole. A user's edit is, even one that we cannot read as a volume."""
    try:
        _verify_crc(path)
        return path.stat().st_size > 0
    except (OSError, EOFError, zlib.error):
        return False


def is_simulated(path: Path) -> bool:
    with _opened(path) as image:
        return bool(image.header["descrip"] == SIMULATED)


def voxel_mm(path: Path) -> list[float]:
    with _opened(path) as image:
        return voxel_sizes(image.affine).tolist()


def stamps(path: Path) -> list[tuple[str, int, int, int]]:
    """The name, size, mtime and ctime of a file, or of both halves of a .hdr and .img pair.

    Copying and unpacking can preserve a file's mtime, but not its ctime.
    """
    names = {re.sub(r"\.(hdr|img)(?=(\.gz)?$)", half, path.name) for half in (".hdr", ".img")}
    found = {file.name: file.stat() for file in map(path.with_name, sorted(names)) if file.exists()}
    return [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in found.items()]


def write_volume(path: Path, volume: np.ndarray, *, simulated: bool) -> None:
    """Write a volume that spans our MNI152 field of view."""
    affine = grid_affine(volume.shape)
    image = nib.Nifti1Image(volume.astype(np.float32), affine)
    image.set_sform(affine, "mni")
    image.set_qform(affine, "mni")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = SIMULATED if simulated else b""
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)


def _verify_crc(path: Path) -> None:
    """nibabel stops before a gzip file's checksum, so it can return corrupted voxels."""
    if path.suffix.lower() == ".gz":
        with gzip.open(path) as file:
            file.seek(0, os.SEEK_END)


@contextmanager
def _opened(path: Path) -> Iterator[nib.Nifti1Pair]:
    try:
        image = nib.load(path)
        if not isinstance(image, nib.Nifti1Pair):
            raise InputError(f"{path} is not a NIfTI file. Convert it to one.")
        if not (image.header["sform_code"] or image.header["qform_code"]):
            raise InputError(
                f"{path} does not say which side is left (it has no sform or qform). "
                "Convert it again from the original scan."
            )
        yield image
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error, ImageFileError, HeaderDataError) as error:
        cause = " ".join(str(error).split())
        raise InputError(
            f"{path} is damaged or incomplete ({cause}). "
            "If `bench preprocess` wrote it, run that again; otherwise fetch it again."
        ) from None
