"""The speed yardstick, a plain training loop kept outside the project, and its cohort as ours."""

import contextlib
import importlib.util
import io
import json
import resource
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import numpy as np
import torch

from protocols.patients import Labelled, Patients
from protocols.streams import Columns, Measures, Stream, Volumes

DEFAULT = Path("../shared/baseline/plain_loop.py")


@dataclass(frozen=True)
class Work:
    """What both sides train. Without a `shape`, scans are cached embeddings."""

    patients: int
    folds: int
    epochs: int
    device: str
    shape: tuple[int, ...] = ()

    @property
    def options(self) -> list[str]:
        named = [f"--{n}={getattr(self, n)}" for n in ("patients", "folds", "epochs", "device")]
        return [*named, "--volumes", "--shape", *map(str, self.shape)] if self.shape else named

    @property
    def warm_up(self) -> "Work":
        """A little of the same, so that neither side is timed loading libraries."""
        small = (8, 8, 8) if self.shape and self.device == "cpu" else self.shape
        return replace(self, patients=min(self.patients, 25), folds=1, epochs=1, shape=small)


def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("plain_loop", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def seconds(path: Path, work: Work) -> tuple[float, float]:
    """The yardstick's own figure for a fold's epoch, and its peak memory in GB."""
    loop = load(path)
    for run in (work.warm_up, work):
        sys.argv = [str(path), *run.options]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            loop.main()
    total = json.loads(printed.getvalue().splitlines()[-1])["seconds"]
    return total / work.folds / work.epochs, peak_gigabytes(work.device)


def peak_gigabytes(device: str) -> float:
    if device != "cpu":
        return torch.cuda.max_memory_allocated() / 1e9
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def first_fold(path: Path, work: Work, folder: Path) -> tuple[Labelled, Labelled]:
    """The training and validation patients that the yardstick draws for its first fold."""
    torch.manual_seed(0)
    drawn = load(path).cohort(work.patients, (1, *work.shape) if work.shape else (512,))
    train, validation, _ = torch.utils.data.random_split(drawn, [0.64, 0.16, 0.2])
    data = _as_labelled([tensor.numpy() for tensor in drawn.tensors], folder)
    return data.take(np.array(train.indices)), data.take(np.array(validation.indices))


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
