"""Work that several methods share, such as a fold's scan embeddings."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from filelock import FileLock
from safetensors.numpy import load_file, save_file

Arrays = dict[str, np.ndarray]


def cached(folder: Path | None, key: str, compute: Callable[[], Arrays]) -> Arrays:
    """Compute once across processes. `key` must cover everything that the result depends on.

    `compute` must leave global random generators as it found them, or a method's result would
    depend on whether it came first.
    """
    if folder is None:
        return compute()
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{key}.safetensors"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            partial = path.with_suffix(".partial")
            save_file(
                {name: np.require(a, requirements="C") for name, a in compute().items()}, partial
            )
            partial.replace(path)
    return load_file(path)
