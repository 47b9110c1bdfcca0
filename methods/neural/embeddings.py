"""The `cached` mode: a fixed encoder, whose embeddings all neural methods share."""

import math
from abc import ABC, abstractmethod
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.cache import Arrays, cached
from methods.contract import Context, Settings
from methods.med3d import trunk, weights
from methods.neural.batch import as_tensor, read_scans
from methods.neural.encoders import encode, encoder_width, new_encoder, start_encoder
from methods.neural.seeding import seeded
from methods.neural.settings import TRAINING
from methods.neural.trainer import Losses, Problem, Trainer
from methods.neural.weights import arrays_of, restore
from protocols.errors import InputError
from protocols.hashing import fingerprint
from protocols.patients import Labelled
from protocols.streams import Volumes

# Not the method's settings, or methods could not share the encoder.
ENCODER_TRAINING = TRAINING | {
    "max_epochs": 8,
    "batch_size": 64,
    "learning_rate": 2e-3,
    "warmup_epochs": 1,
    "patience": 3,
    "stop_on": "loss",
}
HELD_OUT_SHARE = 0.2
VOXELS_A_READ = 2_000_000


class Embedder(ABC):
    def __init__(self, settings: Settings, context: Context) -> None:
        self.settings, self.context = settings, context
        self.device = torch.device(context.device)

    @property
    @abstractmethod
    def encoder(self) -> nn.Module: ...

    @abstractmethod
    def state(self) -> Arrays:
        """What to save with a model."""

    @abstractmethod
    def __call__(self, volumes: Volumes) -> np.ndarray:
        """The embeddings of the available scans."""

    def _embed(self, store: np.ndarray, rows: np.ndarray) -> Arrays:
        return {"embeddings": _apply(self.encoder, store, rows, self.device).numpy(force=True)}

    def _new_encoder(self, shape: tuple[int, ...]) -> nn.Module:
        with seeded(self.context.shared_seed, self.device):
            return new_encoder(self.settings, shape)


class Pretrained(Embedder):
    """Frozen Med3D. A model keeps only the hash of its weights, and folds share each embedding."""

    def __init__(self, settings: Settings, context: Context, saved: Arrays | None = None) -> None:
        super().__init__(settings, context)
        self.path, self.sha256 = weights.locate(settings["weights"])
        if saved and saved["sha256"].tobytes().hex() != self.sha256:
            raise InputError(
                f"{self.path} no longer holds the Med3D weights that this model was trained with "
                f"(SHA-256 {saved['sha256'].tobytes().hex()}). Put those weights back."
            )

    @cached_property
    def encoder(self) -> nn.Module:
        encoder = self._new_encoder(())
        assert isinstance(encoder, trunk.Med3D)
        trunk.load_weights(encoder, self.path)
        return encoder.to(self.device).eval().requires_grad_(False)

    def state(self) -> Arrays:
        return {"sha256": np.frombuffer(bytes.fromhex(self.sha256), np.uint8)}

    def __call__(self, volumes: Volumes) -> np.ndarray:
        store, rows = volumes.open(), volumes.rows[volumes.available]
        key = fingerprint(self.sha256, _recipe(self.settings, self.device, "med3d"), volumes.digest)
        folder = self.context.cache and self.context.cache / f"med3d-{key}"
        embeddings = np.empty((len(rows), trunk.WIDTH), np.float32)
        # Each fit goes its own way through the scans, so workers share the work and seldom wait.
        for i in np.random.default_rng(self.context.seed).permutation(len(rows)):
            embed = partial(self._embed, store, rows[[i]])
            embeddings[i] = cached(folder, str(rows[i]), embed)["embeddings"]
        return embeddings


class FoldFitted(Embedder):
    """An encoder trained on one fold's training patients, which is saved with each model."""

    def __init__(
        self, settings: Settings, context: Context, shape: tuple[int, ...], saved: Arrays
    ) -> None:
        super().__init__(settings, context)
        self.shape, self.saved = shape, saved

    @classmethod
    def fit(cls, settings: Settings, context: Context, volumes: Volumes, train: Labelled) -> Self:
        owner = train.patients.owner[volumes.available]
        recipe = _recipe(settings, torch.device(context.device), "med3d", "neural")
        key = fingerprint(recipe, volumes, owner, train.labels, train.classes, context.shared_seed)
        fit = partial(_fit_encoder, settings, context, volumes, train)
        return cls(settings, context, volumes.shape, cached(context.cache, f"encoder-{key}", fit))

    @cached_property
    def encoder(self) -> nn.Module:
        encoder = self._new_encoder(self.shape)
        restore(encoder, self.saved)
        return encoder.to(self.device).eval().requires_grad_(False)

    def state(self) -> Arrays:
        return self.saved

    def __call__(self, volumes: Volumes) -> np.ndarray:
        rows = volumes.rows[volumes.available]
        recipe = _recipe(self.settings, self.device, "med3d", "neural")
        key = fingerprint(self.saved, recipe, volumes.digest, rows)
        embed = partial(self._embed, volumes.open(), rows)
        return cached(self.context.cache, f"embeddings-{key}", embed)["embeddings"]


def _fit_encoder(settings: Settings, context: Context, volumes: Volumes, train: Labelled) -> Arrays:
    """Learn each scan's patient's label, and stop when other training patients' loss is lowest.

    Stopping there keeps the encoder from learning its scans by heart, and leaves the validation
    patients as new to it as the test patients.
    """
    device, store = torch.device(context.device), volumes.open()
    rows, owner = volumes.rows[volumes.available], train.patients.owner[volumes.available]
    scanned = np.random.default_rng(context.shared_seed).permutation(np.unique(owner))
    held_out = np.isin(owner, scanned[: math.ceil(HELD_OUT_SHARE * len(scanned))])
    taught = ~held_out | (len(scanned) == 1)
    labels = train.labels[owner]
    taught_rows, taught_labels = rows[taught], as_tensor(labels[taught], device).long()
    with seeded(context.shared_seed, device):
        encoder = new_encoder(settings, volumes.shape)
        head = nn.Linear(encoder_width(settings), len(train.classes))
    start_encoder(encoder, settings, store, rows)
    model = nn.Sequential(encoder, head).to(device)

    def losses(scans: Tensor) -> Losses:
        logits = head(encode(encoder, read_scans(store, taught_rows[scans.numpy()], device)))
        return {"loss": F.cross_entropy(logits, taught_labels[scans])}

    def validate() -> np.ndarray:
        return _apply(model, store, rows[held_out], device).softmax(1).numpy(force=True)

    problem = Problem(model, len(taught_rows), losses, validate, labels[held_out])
    Trainer(problem, ENCODER_TRAINING, Context(context.shared_seed, device=context.device)).fit()
    return arrays_of(encoder)


@torch.no_grad()
def _apply(model: nn.Module, store: np.ndarray, rows: np.ndarray, device: torch.device) -> Tensor:
    size = math.ceil(VOXELS_A_READ / store[0].size)
    parts = np.split(rows, range(size, len(rows), size))
    return torch.cat([model(read_scans(store, part, device)) for part in parts])


def _recipe(settings: Settings, device: torch.device, *packages: str) -> list[str]:
    """All that shapes an embedding, beside data and weights."""
    chosen = [settings[name] for name in ("encoder", "geometry", "precision")]
    return [*chosen, device.type, torch.__version__, *map(_source_hash, packages)]


@cache
def _source_hash(package: str) -> str:
    files = sorted((Path(__file__).parents[1] / package).glob("*.py"))
    return fingerprint([file.read_text(encoding="utf-8") for file in files])
