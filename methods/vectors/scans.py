"""An imaging stream as a few numbers a visit, without a network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from methods.cache import Arrays, cached
from methods.features import Fitted
from protocols.hashing import fingerprint
from protocols.streams import Measures, Stream, Volumes

BLOCKS = (12, 14, 12)
COMPONENTS = 8
CHUNK_VOXELS = 2**22


@dataclass(frozen=True)
class ScanSummary(Fitted):
    """Measures as they are; volumes as the principal components of their block averages.

    `directions` has one row for each number of the summary, and for measures no columns.
    """

    directions: np.ndarray

    @classmethod
    def fit(cls, stream: Stream | None, cache: Path | None) -> Self:
        if stream is None or stream.available.sum() < 2:
            return cls(np.empty((0, 0)))
        if isinstance(stream, Measures):
            return cls(np.empty((len(stream.names), 0)))

        def compute() -> Arrays:
            return {"directions": _principal_directions(block_averages(stream, cache))}

        key = fingerprint(stream, BLOCKS, COMPONENTS)
        return cls(**cached(cache, f"scan-components-{key}", compute))

    def __call__(self, stream: Stream | None, visits: int, cache: Path | None) -> np.ndarray:
        """(visits, numbers), NaN where there is no scan."""
        summary = np.full((visits, len(self.directions)), np.nan)
        if stream is not None and stream.available.any() and len(self.directions):
            summary[stream.available] = (
                stream.values[stream.available]
                if isinstance(stream, Measures)
                else block_averages(stream, cache) @ self.directions.T
            )
        return summary


def block_averages(volumes: Volumes, cache: Path | None) -> np.ndarray:
    """(available scans, blocks). Nothing is fitted, so all folds share one pass over the store."""
    store, rows = volumes.open(), volumes.rows[volumes.available]
    if cache is None:
        return _average(store, rows)
    key = f"scan-blocks-{fingerprint(volumes.digest, BLOCKS)}"
    everything = cached(cache, key, lambda: {"blocks": _average(store, np.arange(len(store)))})
    return everything["blocks"][rows]


def _average(store: np.ndarray, rows: np.ndarray) -> np.ndarray:
    x, y, z = map(_pooling, store.shape[1:], BLOCKS)
    averages = np.empty((len(rows), len(x) * len(y) * len(z)), np.float32)
    step = max(1, CHUNK_VOXELS // store[0].size)
    for start in range(0, len(rows), step):
        scans = store[rows[start : start + step]].astype(np.float32)
        flat = (y @ (scans @ z.T)).reshape(*scans.shape[:2], -1)
        averages[start : start + step] = (x @ flat).reshape(len(scans), -1)
    return averages


def _pooling(voxels: int, blocks: int) -> np.ndarray:
    """The matrix (blocks, voxels) that averages along one axis."""
    block = np.arange(voxels) * min(blocks, voxels) // voxels
    members = block == np.unique(block)[:, None]
    return (members / members.sum(axis=1, keepdims=True)).astype(np.float32)


def _principal_directions(blocks: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import PCA

    count = min(COMPONENTS, len(blocks) - 1, blocks.shape[1])
    return PCA(count, svd_solver="randomized", random_state=0).fit(blocks).components_.astype(float)
