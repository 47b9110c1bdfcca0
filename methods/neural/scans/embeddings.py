"""The `cached` mode: a fixed encoder, whose embeddings all neural methods share."""

from functools import cached_property, partial
from typing import Self

import numpy as np
import torch
from torch import nn

from methods.contract import Context, Settings
from methods.med3d import trunk, weights
from methods.neural.scans.cross_fit import Committee, fit_committee
from methods.neural.scans.encoders import encode_stored
from methods.neural.tensors import restore
from methods.neural.training.seeding import seeded
from methods.storage.arrays import Arrays, nest, part
from methods.storage.cache import cached
from protocols.code import code_fingerprint
from protocols.errors import InputError
from protocols.hashing import fingerprint
from protocols.patients import Labelled
from protocols.streams import Volumes


class Pretrained:
    """Frozen Med3D. A model keeps only the hash of its weights, and folds share each embedding."""

    def __init__(self, settings: Settings, context: Context, saved: Arrays | None = None) -> None:
        self.settings, self.context, self.device = settings, context, torch.device(context.device)
        self.path, self.sha256 = weights.locate(settings["weights"])
        if saved and saved["sha256"].tobytes().hex() != self.sha256:
            raise InputError(
                f"{self.path} no longer holds the Med3D weights that this model was trained with "
                f"(SHA-256 {saved['sha256'].tobytes().hex()}). Put those weights back."
            )

    @cached_property
    def encoder(self) -> nn.Module:
        with seeded(0, self.device):
            encoder = trunk.Med3D(self.settings["geometry"], self.settings["precision"])
        trunk.load_weights(encoder, self.path)
        return encoder.to(self.device).eval().requires_grad_(False)

    def state(self) -> Arrays:
        return {"sha256": np.frombuffer(bytes.fromhex(self.sha256), np.uint8)}

    def __call__(self, volumes: Volumes) -> np.ndarray:
        store, rows = volumes.open(), volumes.rows[volumes.available]
        key = fingerprint(
            self.sha256, _recipe(Pretrained, self.settings, self.device), volumes.digest
        )
        folder = self.context.cache and self.context.cache / f"med3d-{key}"
        embeddings = np.empty((len(rows), trunk.WIDTH), np.float32)
        # A random order changes no result, and keeps workers from waiting on the same lock.
        for i in np.random.default_rng().permutation(len(rows)):
            embed = partial(_embed, self, store, rows[[i]])
            embeddings[i] = cached(folder, str(rows[i]), embed)["embeddings"]
        return embeddings


class FoldFitted:
    """Encoders cross-fitted on one fold's training patients, and saved with the model."""

    def __init__(
        self, settings: Settings, context: Context, shape: tuple[int, ...], saved: Arrays
    ) -> None:
        self.settings, self.context, self.device = settings, context, torch.device(context.device)
        self.shape, self.weights, self.unseen = shape, part(saved, "weights"), part(saved, "unseen")

    @classmethod
    def fit(cls, settings: Settings, context: Context, volumes: Volumes, train: Labelled) -> Self:
        visits = train.patients.owner, train.patients.months
        recipe = _recipe(cls, settings, torch.device(context.device))
        outcomes = train.labels, train.classes, train.weights
        key = fingerprint(recipe, volumes, visits, outcomes, context.shared_seed)
        fit = partial(fit_committee, settings, context, volumes, train)
        return cls(settings, context, volumes.shape, cached(context.cache, f"encoder-{key}", fit))

    @cached_property
    def encoder(self) -> nn.Module:
        with seeded(0, self.device):
            committee = Committee(self.settings, self.shape, len(self.weights["0.shift"]))
        restore(committee, self.weights)
        return committee.to(self.device).eval().requires_grad_(False)

    def state(self) -> Arrays:
        return nest({"weights": self.weights})

    def of_training(self, volumes: Volumes) -> np.ndarray:
        """The out-of-fold embeddings of training scans."""
        known, rows = self.unseen["rows"], volumes.rows[volumes.available]
        order = np.argsort(known)
        return self.unseen["scores"][order[np.searchsorted(known, rows, sorter=order)]]

    def __call__(self, volumes: Volumes) -> np.ndarray:
        rows = volumes.rows[volumes.available]
        recipe = _recipe(FoldFitted, self.settings, self.device)
        key = fingerprint(self.weights, recipe, volumes.digest, rows)
        embed = partial(_embed, self, volumes.open(), rows)
        return cached(self.context.cache, f"embeddings-{key}", embed)["embeddings"]


Embedder = Pretrained | FoldFitted


def _embed(embedder: Embedder, store: np.ndarray, rows: np.ndarray) -> Arrays:
    embeddings = encode_stored(embedder.encoder, store, rows, embedder.device)
    return {"embeddings": embeddings.numpy(force=True)}


def _recipe(embedder: type, settings: Settings, device: torch.device) -> list[str]:
    """Everything that determines an embedding, apart from data and weights."""
    chosen = [settings[name] for name in ("encoder", "geometry", "precision")]
    return [*chosen, device.type, torch.__version__, code_fingerprint(embedder)]
