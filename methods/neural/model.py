"""A neural method's fitted state: its input statistics, scan encoders and network."""

import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import Tensor, nn

from methods.neural.batch import Batch, Batches, Scans, Sizes
from methods.neural.hooks import NetworkHooks
from methods.neural.inputs import Inputs
from methods.neural.scans.encoders import encode, start_encoder
from methods.neural.tensors import arrays_of, as_tensor, joined, restore
from methods.neural.training.seeding import seeded
from methods.neural.training.trainer import Group, Losses, Problem
from methods.neural.training.weighting import validation_metrics
from methods.storage.arrays import Arrays, nest, part
from protocols.patients import Labelled, Patients
from protocols.streams import Volumes

SAMPLE = 32  # the training patients whose losses `start_epoch` may ask for


class Model:
    """Builds a method's network for fitted `inputs`, and batches, predicts and saves for it."""

    def __init__(self, method: NetworkHooks, inputs: Inputs, classes: int, features: int) -> None:
        self.method, self.inputs = method, inputs
        self.device = torch.device(method.context.device)
        widths = {name: scaler.width for name, scaler in inputs.scalers.items()}
        with seeded(method.context.seed, self.device):
            self.encoders = nn.ModuleDict()
            if shapes := inputs.end_to_end:
                encoders, width = method.build_encoders(shapes)
                self.encoders.update(encoders)
                widths |= dict.fromkeys(shapes, width)
            self.sizes = Sizes(
                classes, inputs.scales.width, inputs.static.width, features=features, **widths
            )
            self.network = method.build(self.sizes)
        self.modules = nn.ModuleDict({"encoders": self.encoders, "network": self.network})
        self.modules.to(self.device).eval()

    @classmethod
    def start(cls, method: NetworkHooks, train: Labelled) -> Self:
        """An untrained model, with its inputs fitted."""
        streams = method.imaging(train.patients)
        method.fit_features(train)
        inputs = Inputs.fit(train, streams, method.settings, method.context)
        features = method.features(train.patients.take(np.arange(1))).shape[1]
        model = cls(method, inputs, len(train.classes), features)
        for name, stream in streams.items():
            if name in model.encoders and isinstance(stream, Volumes):
                rows = stream.rows[stream.available]
                start_encoder(model.encoders[name], method.settings, stream.open(), rows)
        return model

    def problem(self, train: Labelled, validation: Labelled) -> Problem:
        batches = self.batches(train.patients, training=True)
        held_out = self.batches(validation.patients)
        targets = self._targets(train)

        def losses(patients: Tensor) -> Losses:
            batch, here = batches.cut(patients), patients.to(self.device, non_blocking=True)
            return self.method.losses(self.network, batch, targets.index_select(0, here))

        def validate() -> dict[str, float]:
            probabilities = self._probabilities(held_out)
            metrics = validation_metrics(probabilities, validation.labels, validation.weights)
            if self.method.survival:
                metrics["validation_loss"] = self._mean_loss(held_out, self._targets(validation))
            return metrics

        def start_epoch(order: Tensor) -> Mapping[str, float]:
            return self.method.start_epoch(self.network, partial(losses, order[:SAMPLE]))

        settings = self.method.settings
        rate, own = settings.get("encoder_learning_rate", 0), self.method.own_rates(self.network)
        groups = [Group(self.encoders, rate, settings["weight_decay"])]
        groups += [Group(module, own_rate, 0.0) for module, own_rate in own.items()]
        return Problem(
            self.modules,
            len(train),
            losses,
            validate,
            # A likelihood of times and events accounts for censoring by itself.
            weights=None if self.method.survival else train.weights,
            groups=groups,
            start_epoch=start_epoch,
            cuda_graph=self.method.cuda_graph and not self.encoders,
        )

    def batches(self, patients: Patients, training: bool = False) -> Batches:
        patients = self.method.view(patients)
        streams, scans = self.inputs.streams_of(patients), {}
        for name, encoder in self.encoders.items():
            stream, width = streams.get(name), getattr(self.sizes, name)
            store, rows = np.empty(0), np.full(len(patients.months), -1)
            if isinstance(stream, Volumes):
                store, rows = stream.open(), stream.rows
            scans[name] = Scans(store, rows, partial(encode, encoder), width)
        per_patient = {
            "static": self.inputs.static(patients.static),
            "features": self.method.features(patients),
        }
        per_visit = self.inputs.per_visit(patients, training)
        return Batches(patients.counts, per_visit, per_patient, scans, self.device)

    def each_batch(self, patients: Patients) -> Iterator[Batch]:
        """Yield the patients in order, in batches, with no gradient through their scans."""
        return self._each(self.batches(patients))

    def predict(self, patients: Patients) -> np.ndarray:
        return self._probabilities(self.batches(patients))

    def collect(self, patients: Patients, read: Callable[[Batch], dict[str, Tensor]]) -> Arrays:
        """Join arrays of (patients, ...) over batches, padding them with NaN to the widest."""
        parts = [read(batch) for batch in self.each_batch(patients)]
        return {name: joined([part[name] for part in parts]) for name in parts[0]}

    def scan_encoder(self, name: str) -> Callable[[Tensor], Tensor]:
        """From volumes (scans, 1, x, y, z) to their rows in a batch, differentiably."""
        if name in self.encoders:
            return partial(encode, self.encoders[name])
        encoder, scaler = self.inputs.embedders[name].encoder, self.inputs.scalers[name]
        mean, gain = as_tensor(scaler.mean, self.device), as_tensor(scaler.gain, self.device)
        return lambda scans: (encode(encoder, scans) - mean) * gain

    @torch.no_grad()
    def _each(self, batches: Batches) -> Iterator[Batch]:
        with_scans = min(self.method.settings["batch_size"], 64)
        size = with_scans if self.encoders else self.method.patients_at_once
        for patients in torch.arange(len(batches)).split(size):
            yield batches.cut(patients)

    @torch.no_grad()
    def _probabilities(self, batches: Batches) -> np.ndarray:
        parts = [self.method.probabilities(self.network, batch) for batch in self._each(batches)]
        probabilities = torch.cat(parts).cpu().double()
        return (probabilities / probabilities.sum(1, keepdim=True)).numpy()

    def _targets(self, part: Labelled) -> Tensor:
        targets = as_tensor(self.method.targets(part), self.device)
        return targets if targets.is_floating_point() else targets.long()

    @torch.no_grad()
    def _mean_loss(self, batches: Batches, targets: Tensor) -> float:
        total, done = 0.0, 0
        for batch in self._each(batches):
            own = targets[done : done + len(batch.seen)]
            total += self.method.losses(self.network, batch, own)["loss"].item() * len(own)
            done += len(own)
        return total / done

    def save(self, folder: Path) -> None:
        arrays = nest({"inputs": self.inputs.state(), "weights": arrays_of(self.modules)})
        save_file(arrays, folder / "network.safetensors")
        layout = {"sizes": dataclasses.asdict(self.sizes), "streams": self.inputs.forms}
        (folder / "network.json").write_text(json.dumps(layout))

    @classmethod
    def load(cls, method: NetworkHooks, folder: Path) -> Self:
        arrays = load_file(folder / "network.safetensors")
        layout = json.loads((folder / "network.json").read_text())
        inputs = Inputs.from_state(
            part(arrays, "inputs"), layout["streams"], method.settings, method.context
        )
        model = cls(method, inputs, layout["sizes"]["classes"], layout["sizes"]["features"])
        restore(model.modules, part(arrays, "weights"))
        return model
