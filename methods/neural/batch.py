"""A network's input, gathered from tensors that are already on the device."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from methods.neural.tensors import as_tensor
from methods.storage.arrays import Arrays


@dataclass(frozen=True)
class Sizes:
    """The number of classes, and the last dimension of each of a batch's tensors."""

    classes: int
    scales: int
    static: int
    mri: int = 0
    pet: int = 0
    features: int = 0


@dataclass(frozen=True)
class Batch:
    """Some patients, their visits in time order and then padding. Numbers are standardised.

    Nothing is NaN. Padding and missing scans are zeros. Volumes arrive as their embeddings, and a
    stream that the method does not ask for, or that the cohort lacks, has width 0.
    """

    seen: Tensor  # (patients, visits): a real visit, not padding
    months: Tensor  # (patients, visits): since baseline
    slots: Tensor  # (patients, visits): position on the protocol's grid
    scales: Tensor  # (patients, visits, scales)
    mri: Tensor  # (patients, visits, mri)
    has_mri: Tensor  # (patients, visits)
    pet: Tensor  # (patients, visits, pet)
    has_pet: Tensor  # (patients, visits)
    static: Tensor  # (patients, static)
    features: Tensor  # (patients, features): from the method's own `features`


@dataclass(frozen=True)
class Scans:
    """A stream that is encoded batch by batch. `rows` is each visit's place in `store`, or -1."""

    store: np.ndarray
    rows: np.ndarray
    encode: Callable[[Tensor], Tensor]
    width: int


def read_scans(store: np.ndarray, rows: np.ndarray, device: torch.device) -> Tensor:
    """Those rows of the store as (scans, 1, x, y, z), without waiting for the GPU."""
    shape = (len(rows), *store.shape[1:])
    scans = torch.empty(shape, dtype=torch.float16, pin_memory=device.type == "cuda")
    # Every mode but the default, "raise", writes straight into `out`.
    np.take(store, rows, axis=0, out=scans.numpy(), mode="clip")
    return scans.to(device, non_blocking=True).float()[:, None]


class Batches:
    """Patients' inputs on a device, from which batches are gathered. Padding takes no memory.

    Args:
        counts: Each patient's number of visits.
        per_visit, per_patient: The fields of a `Batch` for all patients, without padding.
        scans: The fields that are encoded batch by batch.
        device: Where the tensors go.
    """

    def __init__(
        self,
        counts: np.ndarray,
        per_visit: Arrays,
        per_patient: Arrays,
        scans: dict[str, Scans],
        device: torch.device,
    ) -> None:
        self.device, self.counts, self.scans = device, counts, scans
        order = np.arange(self.counts.max(initial=1))
        first = np.cumsum(self.counts) - self.counts
        # Row 0 of every per-visit tensor is the padding.
        self.layout = np.where(order < self.counts[:, None], first[:, None] + order + 1, 0)
        self.visits = as_tensor(self.layout, device)
        self.per_visit = {
            name: as_tensor(np.insert(values, 0, 0, axis=0), device)
            for name, values in per_visit.items()
        }
        self.per_patient = {name: as_tensor(v, device) for name, v in per_patient.items()}

    def __len__(self) -> int:
        return len(self.counts)

    def cut(self, patients: Tensor) -> Batch:
        """Return the batch of the patients at these positions.

        Positions on the CPU give a batch padded to its longest history. Positions on a GPU give
        one of a fixed length with no host synchronisation, as a CUDA graph requires.
        """
        longest = int(self.counts[patients.numpy()].max()) if patients.is_cpu else None
        here = patients.to(self.device, non_blocking=True)
        visits = self.visits.index_select(0, here)[:, :longest]
        shape, flat = visits.shape, visits.flatten()
        fields = {name: v.index_select(0, here) for name, v in self.per_patient.items()}
        for name, values in self.per_visit.items():
            fields[name] = values.index_select(0, flat).unflatten(0, shape)
        for name, scans in self.scans.items():
            real = self.layout[patients.numpy(), :longest].ravel()
            fields[name] = self._encode(scans, real).unflatten(0, shape)
        return Batch(**fields)

    def _encode(self, scans: Scans, visits: np.ndarray) -> Tensor:
        rows = np.where(visits > 0, scans.rows[visits - 1], -1)
        embeddings = torch.zeros(len(rows), scans.width, device=self.device)
        (real,) = np.nonzero(rows >= 0)
        if not len(real):
            return embeddings
        places = torch.from_numpy(real).to(self.device, non_blocking=True)
        encoded = scans.encode(read_scans(scans.store, rows[real], self.device))
        return embeddings.index_copy(0, places, encoded)
