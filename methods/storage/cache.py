"""Work that several methods share, such as a fold's scan embeddings."""

import time
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from methods.storage.arrays import Arrays
from protocols.atomic import atomically

CHECKSUM = "crc32"

_shared_seconds = 0.0


def cached(folder: Path | None, key: str, compute: Callable[[], Arrays]) -> Arrays:
    """Compute once across processes, and again if the stored result is damaged.

    `key` must cover everything that the result depends on. `compute` must leave global random
    generators as it found them, or a method's result would depend on whether it came first.
    """
    global _shared_seconds
    if folder is None:
        return compute()
    path = folder / f"{key}.safetensors"
    if (arrays := _read(path)) is None:
        folder.mkdir(parents=True, exist_ok=True)
        started = own_clock()
        with FileLock(path.with_suffix(".lock")):
            if (arrays := _read(path)) is None:
                arrays = {name: np.require(a, requirements="C") for name, a in compute().items()}
                with atomically(path) as draft:
                    save_file(arrays | {CHECKSUM: np.array(_checksum(arrays))}, draft)
        _shared_seconds += own_clock() - started
    return arrays


def own_clock() -> float:
    """Return a clock that excludes shared work, which must not count as one method's fit time."""
    return time.perf_counter() - _shared_seconds


def _read(path: Path) -> Arrays | None:
    try:
        arrays = load_file(path)
    except (OSError, SafetensorError):
        return None
    return arrays if arrays.pop(CHECKSUM, None) == _checksum(arrays) else None


def _checksum(arrays: Arrays) -> int:
    """safetensors validates its header, but not the data."""
    parts = [
        (name, a.shape, a.dtype.str, zlib.crc32(a.ravel().view(np.uint8).data))
        for name, a in sorted(arrays.items())
    ]
    return zlib.crc32(repr(parts).encode())
