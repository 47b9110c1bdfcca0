"""The speed baseline, a plain PyTorch training loop, and the cohort that both sides train on."""

import math
import resource
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset, Subset, TensorDataset

from benchmarks.plain_network import CLASSES, EMBEDDING, SCALES, STATIC, Padded, PlainATAttn
from protocols.patients import Labelled, Patients
from protocols.streams import Columns, Measures, Stream, Volumes

MONTHS = (0, 6, 12, 18, 24, 36, 48, 60, 72)
MEAN_VISITS, SCANNED_FOLLOW_UPS = 4.32, 0.65
BATCH = 8


@dataclass(frozen=True)
class Work:
    """What both sides train. Without a `shape`, scans are cached embeddings."""

    patients: int
    folds: int
    epochs: int
    device: str
    shape: tuple[int, ...] = ()

    @property
    def warm_up(self) -> "Work":
        """A little of the same, so that neither side is timed loading libraries."""
        small = (8, 8, 8) if self.shape and self.device == "cpu" else self.shape
        return replace(self, patients=min(self.patients, 25), folds=1, epochs=1, shape=small)


def draw_cohort(work: Work) -> Padded:
    """Random values, since only time is measured, with ADNI's numbers of visits and scans."""
    # Our time grows with the scans. This seed gives even 4 patients the typical 3 scans each.
    torch.manual_seed(37)
    grid = (work.patients, len(MONTHS))
    follow_ups = torch.rand(grid)[:, 1:] < (MEAN_VISITS - 1) / (len(MONTHS) - 1)
    attended = torch.arange(len(MONTHS)) <= follow_ups.sum(1, keepdim=True)
    scanned = attended & ((torch.rand(grid) < SCANNED_FOLLOW_UPS) | (torch.tensor(MONTHS) == 0))
    mri = torch.zeros(*grid, *((1, *work.shape) if work.shape else (EMBEDDING,)))
    mri[scanned] = torch.randn_like(mri[scanned])
    scales, static = torch.randn(*grid, SCALES), torch.randn(work.patients, STATIC)
    months = attended * torch.tensor(MONTHS, dtype=torch.float32)
    labels = torch.randint(CLASSES, (work.patients,))
    return Padded(mri, scales, static, months, attended, scanned, labels)


def split(patients: int) -> list[np.ndarray]:
    """The training and validation patients of one of five folds: 64% and 16% of the cohort."""
    train = math.ceil(0.64 * patients)
    return [np.arange(train), train + np.arange(math.ceil(0.16 * patients))]


def train_plainly(work: Work, train: Dataset, validation: Dataset) -> None:
    network = PlainATAttn(end_to_end=bool(work.shape)).to(work.device)
    adamw = torch.optim.AdamW(network.parameters(), lr=1e-3)

    def loss(tensors: list[torch.Tensor]) -> torch.Tensor:
        batch = Padded(*(tensor.to(work.device) for tensor in tensors))
        return cross_entropy(network(batch), batch.labels)

    for _ in range(work.epochs):
        network.train()
        for tensors in DataLoader(train, BATCH, shuffle=True):
            loss(tensors).backward()
            adamw.step()
            adamw.zero_grad()
        network.eval()
        with torch.no_grad():
            total = sum(loss(tensors).item() for tensors in DataLoader(validation, BATCH))
        assert math.isfinite(total), "the baseline diverged"


def seconds(work: Work) -> tuple[float, float]:
    """The plain loop's seconds for a fold's epoch, after a warm-up, and its peak memory in GB."""
    for run in (work.warm_up, work):
        cohort = TensorDataset(*draw_cohort(run))
        parts = [Subset(cohort, rows.tolist()) for rows in split(run.patients)]
        start = time.perf_counter()
        for _ in range(run.folds):
            train_plainly(run, *parts)
    return (time.perf_counter() - start) / work.folds / work.epochs, peak_gigabytes(work.device)


def peak_gigabytes(device: str) -> float:
    if device != "cpu":
        return torch.cuda.max_memory_allocated() / 1e9
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def our_fold(work: Work, folder: Path) -> tuple[Labelled, Labelled]:
    """The plain loop's training and validation patients, as our methods take them."""
    data = _as_labelled([tensor.numpy() for tensor in draw_cohort(work)], folder)
    train, validation = map(data.take, split(work.patients))
    return train, validation


def _as_labelled(arrays: Sequence[np.ndarray], folder: Path) -> Labelled:
    scans, scales, static, months, seen, scanned, labels = arrays

    def names(values: np.ndarray) -> tuple[str, ...]:
        return tuple(map(str, range(values.shape[-1])))

    mri: Stream
    if scans.ndim == 3:
        mri = Measures(names(scans), scans[seen], scanned[seen])
    else:
        store = folder / f"{scans.size}.npy"
        np.save(store, scans[scanned][:, 0].astype(np.float16))
        mri = Volumes(store, "", np.where(scanned[seen], np.cumsum(scanned[seen]) - 1, -1))
    patients = Patients(
        ids=np.arange(len(labels)).astype(str),
        counts=seen.sum(1),
        months=months[seen],
        slots=np.nonzero(seen)[1],
        scales=Columns(names(scales), scales[seen]),
        static=Columns(names(static), static),
        streams={"mri": mri},
    )
    return Labelled(patients, labels, ("CN", "MCI", "DEM"))
