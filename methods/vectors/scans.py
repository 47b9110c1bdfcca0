"""An imaging stream as a few numbers a visit, without a network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from methods.storage.arrays import Arrays, Fitted
from methods.storage.cache import cached
from protocols.code import code_fingerprint
from protocols.hashing import fingerprint
from protocols.patients import Patients
from protocols.streams import Measures, Stream, Volumes

BLOCKS = (12, 14, 12)
COMPONENTS = 8
VOLUME_NUMBERS = ("progression score", *(f"component {n + 1}" for n in range(COMPONENTS)))
CHANGE_COMPONENTS = 16
CHUNK_VOXELS = 2**22


@dataclass(frozen=True)
class ScanSummary(Fitted):
    """Measures as they are; volumes as a progression score, then their principal components.

    `directions` has one row for each number of the summary, and one column a block of voxels.
    """

    directions: np.ndarray

    @classmethod
    def fit(cls, stream: Stream | None, patients: Patients, cache: Path | None) -> Self:
        if stream is None or stream.available.sum() < 2:
            return cls(np.empty((0, 0)))
        if isinstance(stream, Measures):
            return cls(np.empty((len(stream.names), 0)))
        owner, months = patients.owner[stream.available], patients.months[stream.available]

        def compute() -> Arrays:
            blocks = block_averages(stream, cache)
            progression = _progression(blocks, owner, months)
            return {"directions": np.vstack([progression, _components(blocks, COMPONENTS)])}

        return cls(**cached(cache, _key("directions", stream, owner, months), compute))

    @property
    def width(self) -> int:
        return len(self.directions)

    def __call__(self, stream: Stream | None, patients: Patients, cache: Path | None) -> np.ndarray:
        """(visits, width), NaN where there is no scan."""
        summary = np.full((len(patients.months), self.width), np.nan)
        if stream is not None and stream.available.any() and self.width:
            summary[stream.available] = (
                stream.values[stream.available]
                if isinstance(stream, Measures)
                else self._project(stream, cache)
            )
        return summary

    def _project(self, volumes: Volumes, cache: Path | None) -> np.ndarray:
        def compute() -> Arrays:
            return {
                "summary": np.einsum("sb,db->sd", block_averages(volumes, cache), self.directions)
            }

        return cached(cache, _key("summary", volumes, self.directions), compute)["summary"]


def progression_map(volumes: Volumes, patients: Patients, cache: Path | None) -> np.ndarray:
    """The weight of each voxel in the progression score, fitted on these patients."""
    directions = ScanSummary.fit(volumes, patients, cache).directions
    if not directions.size:
        return np.zeros(volumes.shape)
    x, y, z = map(_pooling, volumes.shape, BLOCKS)
    weights = directions[0].reshape(len(x), len(y), len(z))
    return np.einsum("abc,ax,by,cz->xyz", weights, x, y, z, optimize=True)


def block_averages(volumes: Volumes, cache: Path | None) -> np.ndarray:
    """(available scans, blocks). Nothing is fitted, so all folds share one pass over the store."""
    store, rows = volumes.open(), volumes.rows[volumes.available]
    if cache is None:
        return _average(store, rows)
    key = _key("blocks", volumes.digest)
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


def _progression(blocks: np.ndarray, owner: np.ndarray, months: np.ndarray) -> np.ndarray:
    """Regress time on the scans within patients, and return the weights.

    Anatomy varies more between people than disease changes it, so it dominates the principal
    components. Within a patient it cancels, and the regression discounts noise such as head
    position. No label is used, so training scans need no cross-fitting.
    """
    _, starts, counts = np.unique(owner, return_index=True, return_counts=True)
    if counts.max() == 1:
        return np.zeros(blocks.shape[1])

    def within_patient(values: np.ndarray) -> np.ndarray:
        means = np.add.reduceat(values, starts) / counts[:, None].astype(values.dtype)
        return values - np.repeat(means, counts, axis=0)

    changes = within_patient(blocks)
    basis = _components(changes, min(CHANGE_COMPONENTS, len(blocks) - len(counts)))
    weights, *_ = np.linalg.lstsq(changes @ basis.T, within_patient(months[:, None]), rcond=1e-4)
    return weights[:, 0] @ basis


def _components(blocks: np.ndarray, count: int) -> np.ndarray:
    from sklearn.decomposition import PCA

    count = min(count, len(blocks) - 1, blocks.shape[1])
    return PCA(count, svd_solver="randomized", random_state=0).fit(blocks).components_


def _key(kind: str, *inputs: object) -> str:
    return f"scan-{kind}-{fingerprint(code_fingerprint(ScanSummary), *inputs)}"
