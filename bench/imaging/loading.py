"""Read a stream's files into the volume cache, refusing any that is not preprocessed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from bench.datasets.notes import Notes
from bench.imaging.copies import CopyCheck, voxel_digest
from bench.imaging.nifti import is_simulated, read_volume, stamps
from bench.imaging.space import LARGEST_BRAIN_LITRES, Shape, shrunk, z_scored
from bench.imaging.volume_cache import cached_volumes
from methods.storage.arrays import Arrays
from methods.storage.cache import cached
from protocols.code import code_fingerprint
from protocols.errors import InputError
from protocols.hashing import fingerprint
from protocols.streams import Volumes

# Larger values are scanner units: neither z-scores nor uptake ratios reach this.
LARGEST_NORMALISED = 50
REMEDY = "Run `bench preprocess` on the scans and pass its output as --images."


def load_volumes(
    by_visit: list[Path | None], owners: np.ndarray, cache: Path, shape: Shape | None, notes: Notes
) -> tuple[Volumes, bool]:
    """The stream of each visit's file, and whether any is simulated. `owners` are patients."""
    files, visits = [*filter(None, by_visit)], np.array([*map(bool, by_visit)])
    if missing := [file for file in files if not file.is_file()]:
        raise InputError(
            f"{len(missing)} of {len(files)} image files are missing, the first being "
            f"{missing[0]}. Name their folder with --images, or restore them: "
            "`bench preprocess` rebuilds its own when run again."
        )
    key = fingerprint([(str(f.absolute()), stamps(f)) for f in files], code_fingerprint(_read))

    def survey() -> Arrays:
        simulated = any(map(is_simulated, files))
        return {"flags": np.array([simulated, _in_scanner_units(read_volume(files[0])[0])])}

    simulated, rescale = map(bool, cached(cache, f"survey-{key}", survey)["flags"])
    notes.tally("volumes in scanner units, z-scored", rescale * len(files))
    scans = _read(files, owners[visits], rescale, shape)
    return cached_volumes(cache, fingerprint(key, owners[visits], shape), visits, scans), simulated


def _read(
    files: list[Path], owners: np.ndarray, rescale: bool, shape: Shape | None
) -> Iterator[np.ndarray]:
    first, first_affine = read_volume(files[0])
    console = Console(stderr=True)
    quiet = not console.is_terminal
    copies = CopyCheck()
    tracked = track(files, "Caching volumes", console=console, transient=True, disable=quiet)
    for file, owner in zip(tracked, owners, strict=True):
        volume, affine = read_volume(file)
        fault = _fault(volume, affine, rescale)
        if not fault and volume.shape != first.shape:
            fault = f"has shape {volume.shape} but {files[0]} has {first.shape}"
        if not fault and not np.allclose(affine, first_affine, atol=0.01):
            fault = f"is not registered to the space of {files[0]}"
        if fault:
            raise InputError(f"{file} {fault}. {REMEDY}")
        copies.add(voxel_digest(volume), owner, file)
        if rescale:
            volume = z_scored(volume, volume != 0)
        yield shrunk(volume, shape or volume.shape)


def _fault(volume: np.ndarray, affine: np.ndarray, rescale: bool) -> str | None:
    if volume.ndim != 3:
        return f"holds {volume.shape[3]} frames, not one volume"
    if not np.isfinite(volume).all():
        return "holds NaN or infinite values"
    inside = volume[volume != 0]
    if not inside.size or inside.min() == inside.max():
        return "is blank, or a mask rather than a scan"
    if _in_scanner_units(inside):
        if inside.size * abs(np.linalg.det(affine)) / 1e6 > LARGEST_BRAIN_LITRES:
            return "is a raw scan: it is in scanner units and holds more than a brain"
        if not rescale:
            return "is in scanner units, while other scans are normalised"
    return None


def _in_scanner_units(values: np.ndarray) -> bool:
    return bool(np.abs(values).max() > LARGEST_NORMALISED)
