"""The base class of neural methods. Like every declaration, it imports torch only when it works."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from methods.contract import Method, Range, Settings
from methods.med3d import weights
from methods.neural import settings as shared
from protocols.patients import Labelled, Patients
from protocols.streams import Stream, Volumes

if TYPE_CHECKING:
    from torch import Tensor, nn

    from methods.neural.batch import Batch, Sizes
    from methods.neural.model import Model

# Fits within all three take seconds, which is less than it would cost to time them.
SHORT_STEPS, SHORT_VISITS, SHORT_VOXELS = 2_000, 500_000, 500_000_000


class NeuralMethod(Method):
    """A torch module on the shared trainer. A subclass needs only `build`.

    Its `defaults`, `quick` and `limits` add to those that it inherits. `streams` names the imaging
    that its batches hold, and brings the scan encoder's settings. `cuda_graph` promises that a
    training step on a GPU has fixed shapes and reads nothing back, so that it can be replayed.
    """

    uses_torch = True
    defaults = shared.TRAINING
    quick = shared.QUICK_TRAINING
    space = {
        "learning_rate": Range(1e-4, 1e-2, log=True),
        "weight_decay": Range(1e-4, 1.0, log=True),
    }
    limits: ClassVar[shared.Limits] = shared.LIMITS
    streams: ClassVar[tuple[str, ...]] = ()
    cuda_graph: ClassVar[bool] = False
    model: Model

    def __init_subclass__(cls) -> None:
        scans = {"defaults": shared.SCANS, "quick": shared.QUICK_SCANS} if cls.streams else {}
        for name in ("defaults", "quick", "limits"):
            inherited = getattr(super(cls, cls), name)
            setattr(cls, name, scans.get(name, {}) | inherited | vars(cls).get(name, {}))

    @classmethod
    def declaration_faults(cls) -> list[str]:
        faults = [f"`streams` holds {s!r}, not mri or pet" for s in {*cls.streams} - {"mri", "pet"}]
        for name in cls.defaults.keys() - shared.TRAINING.keys():
            for meant in get_close_matches(name, shared.TRAINING, n=1, cutoff=0.94):
                faults.append(f"the setting {name!r} looks like a misspelt {meant!r}")
        return super().declaration_faults() + faults

    @abstractmethod
    def build(self, sizes: Sizes) -> nn.Module:
        """A new network, from a `Batch` to logits (patients, classes)."""

    def losses(self, network: nn.Module, batch: Batch, labels: Tensor) -> Mapping[str, Tensor]:
        """Means over the batch. `loss` is minimised, and each is reported as `train_<name>`."""
        from torch.nn.functional import cross_entropy

        return {"loss": cross_entropy(network(batch), labels)}

    def probabilities(self, network: nn.Module, batch: Batch) -> Tensor:
        return network(batch).double().softmax(1)

    def build_encoders(
        self, shapes: Mapping[str, tuple[int, ...]]
    ) -> tuple[Mapping[str, nn.Module], int]:
        """For end-to-end training: a new encoder for each stream of volumes, and their width."""
        from methods.neural.scans.encoders import encoder_width, new_encoder

        encoders = {name: new_encoder(self.settings, shape) for name, shape in shapes.items()}
        return encoders, encoder_width(self.settings)

    def fit_features(self, train: Labelled) -> None:
        """Fit whatever `features` needs; extend `save` and `load` to keep it."""

    def features(self, patients: Patients) -> np.ndarray:
        """The method's own numbers for each patient, which arrive as `Batch.features`."""
        return np.zeros((len(patients), 0), np.float32)

    def view(self, patients: Patients) -> Patients:
        """The patients as the network is to see them, in training and prediction alike."""
        return patients

    def imaging(self, patients: Patients) -> dict[str, Stream]:
        """The method's streams of which these patients have any scan."""
        streams = patients.streams.items()
        return {name: s for name, s in streams if name in self.streams and s.available.any()}

    def prepare(self, patients: Patients) -> Settings:
        shared.check(self.name, self.settings, self.limits)
        volumes = any(isinstance(stream, Volumes) for stream in self.imaging(patients).values())
        if volumes and shared.is_pretrained(self.settings):
            return {"weights_sha256": weights.locate(str(self.settings["weights"]))[1]}
        return {}

    def fit(self, train: Labelled, validation: Labelled) -> None:
        from methods.neural.model import Model
        from methods.neural.training.trainer import Trainer

        self.model = Model.start(self, train)
        Trainer(self.model.problem(train, validation), self.settings, self.context).fit()

    def estimate_seconds(self, train: Labelled, validation: Labelled) -> dict[str, float]:
        if self._is_short(train):
            return {}
        from methods.neural.training.estimate import estimate_seconds

        return estimate_seconds(self, train, validation)

    def _is_short(self, train: Labelled) -> bool:
        settings, epochs = self.settings, self.settings["max_epochs"]
        for stream in self.imaging(train.patients).values():
            if isinstance(stream, Volumes):
                light = (settings["encoder"], settings["encoder_mode"]) == ("small", "cached")
                if not light or stream.open().size > SHORT_VOXELS:
                    return False
        steps = epochs * len(train) / settings["batch_size"]
        return steps <= SHORT_STEPS and epochs * len(train.patients.months) <= SHORT_VISITS

    def predict_proba(self, patients: Patients) -> np.ndarray:
        return self.model.predict(patients)

    def save(self, folder: Path) -> None:
        self.model.save(folder)

    def load(self, folder: Path) -> None:
        from methods.neural.model import Model

        self.model = Model.load(self, folder)
