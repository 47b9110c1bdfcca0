"""The memory-mapped cache behind `Volumes`: written once, one scan at a time."""

import hashlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tokenize import TokenError

import numpy as np
from filelock import FileLock

from protocols.atomic import atomically, remove_leftovers, write_text
from protocols.streams import Volumes

DTYPE = np.dtype("<f2")


def cached_volumes(
    cache: Path, key: str, visits: np.ndarray, scans: Iterator[np.ndarray]
) -> Volumes:
    """The stream with one of `scans` for each true entry of `visits`, in order.

    `scans` is consumed only on a cache miss, so `key` must cover their content.
    """
    path = (cache / "volumes" / f"{key}.npy").absolute()
    digest = path.with_suffix(".sha256")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name("lock")):
        remove_leftovers(path.parent / "*")
        if not _intact(path, digest):
            with atomically(path) as draft:
                write_text(digest, _write(draft, int(visits.sum()), scans))
    return Volumes(path, digest.read_text(), np.where(visits, np.cumsum(visits) - 1, -1))


def _intact(path: Path, digest: Path) -> bool:
    """Whether the cached volumes still hash to the recorded digest."""
    try:
        with path.open("rb") as file:
            np.lib.format.read_magic(file)
            shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
            found = hashlib.file_digest(file, lambda: hashlib.sha256(repr(shape).encode()))
        return (fortran_order, dtype, found.hexdigest()) == (False, DTYPE, digest.read_text())
    except (OSError, ValueError, SyntaxError, TokenError):
        return False


def _write(path: Path, count: int, scans: Iterator[np.ndarray]) -> str:
    first = next(scans)
    shape = (count, *first.shape)
    digest = hashlib.sha256(repr(shape).encode())
    with path.open("wb") as file:
        header = {"descr": DTYPE.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for scan in chain([first], scans):
            content = scan.astype(DTYPE).tobytes()
            digest.update(content)
            file.write(content)
    return digest.hexdigest()
