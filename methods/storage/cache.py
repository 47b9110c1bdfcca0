"""Work that several methods share, such as a fold's scan embeddings."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from filelock import FileLock
from safetensors.numpy import load_file, save_file

from methods.storage.arrays import Arrays
from protocols.atomic import atomically

_shared_seconds = 0.0


def cached(folder: Path | None, key: str, compute: Callable[[], Arrays]) -> Arrays:
    """Compute once across processes. `key` must cover everything that the result depends on.

    `compute` must leave global random generators as it found them, or a method's result would
    depend on whether it came first.
    """
    global _shared_seconds
    if folder is None:
        return compute()
    folder.mkdir(parents=True, exist_ok=True)
    path, started = folder / f"{key}.safetensors", own_clock()
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with atomically(path) as draft:
                save_file({k: np.require(a, requirements="C") for k, a in compute().items()}, draft)
    _shared_seconds += own_clock() - started
    return load_file(path)


def own_clock() -> float:
    """Return a clock that excludes shared work, which must not count as one method's fit time."""
    return time.perf_counter() - _shared_seconds
