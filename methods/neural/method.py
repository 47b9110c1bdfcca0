"""The base class of neural methods. It imports torch only to fit, predict or load."""

from difflib import get_close_matches
from pathlib import Path
from typing import ClassVar

import numpy as np

from methods.contract import STREAMS, Range, Settings
from methods.med3d import weights
from methods.neural.hooks import NetworkHooks
from methods.neural.settings import (
    LIMITS,
    QUICK_SCANS,
    QUICK_TRAINING,
    SCANS,
    TRAINING,
    is_pretrained,
)
from protocols.errors import InputError
from protocols.patients import Labelled, Patients
from protocols.streams import Volumes

# A fit below all three limits takes seconds, so estimating its time would cost more than it.
SHORT_STEPS, SHORT_VISITS, SHORT_VOXELS = 2_000, 500_000, 500_000_000


class NeuralMethod(NetworkHooks):
    """A torch module on the shared trainer. A subclass defines `build`; see `NetworkHooks`.

    Args:
        settings: The trainer's settings and the subclass's own `defaults`.
        context: The seeds, device and folders of this fit.

    Attributes:
        streams: The imaging that its batches hold. Naming any adds the scan encoder's settings.
        cuda_graph: Whether a training step has fixed shapes and reads nothing back from the GPU,
            so that it can be replayed as a CUDA graph.
        patients_at_once: The batch size for validation and prediction, unless scans are encoded.

    Example:
        >>> from torch import nn
        >>> from methods.contract import Context
        >>> from methods.planted import planted, split
        >>> class FirstVisit(nn.Linear):
        ...     def forward(self, batch):
        ...         return super().forward(batch.scales[:, 0])
        >>> class MyNet(NeuralMethod):
        ...     defaults = {"max_epochs": 2}
        ...
        ...     def build(self, sizes):
        ...         return FirstVisit(sizes.scales, sizes.classes)
        >>> train, validation, test = split(planted())
        >>> method = MyNet(MyNet.preset("paper"), Context(seed=0))
        >>> method.fit(train, validation)
        >>> method.predict_proba(test.patients).shape
        (60, 2)
    """

    uses_torch = True
    weighted = True
    defaults = TRAINING
    quick = QUICK_TRAINING
    space = {
        "learning_rate": Range(1e-4, 1e-2, log=True),
        "weight_decay": Range(1e-4, 1.0, log=True),
    }
    limits = LIMITS
    multiples: ClassVar[dict[str, str]] = {}  # a setting, and the setting that must divide it

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.streams:
            cls.defaults, cls.quick = SCANS | cls.defaults, QUICK_SCANS | cls.quick

    @classmethod
    def declaration_faults(cls) -> list[str]:
        faults = [f"`streams` holds {s!r}, not mri or pet" for s in {*cls.streams} - {*STREAMS}]
        for name in cls.defaults.keys() - TRAINING.keys():
            for meant in get_close_matches(name, TRAINING, n=1, cutoff=0.94):
                faults.append(f"the setting {name!r} looks like a misspelt {meant!r}")
        if cls.survival and cls.losses is NetworkHooks.losses:
            faults.append("a `survival` network needs `losses` that can use censored patients")
        return super().declaration_faults() + faults

    def prepare(self, patients: Patients) -> Settings:
        super().prepare(patients)
        for name, divisor in self.multiples.items():
            if (value := self.settings[name]) % (step := self.settings[divisor]):
                raise InputError(
                    f"{self.name}.{name} is {value}. Set it to a multiple of {divisor}, {step}."
                )
        volumes = any(isinstance(stream, Volumes) for stream in self.imaging(patients).values())
        if volumes and is_pretrained(self.settings):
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
        from methods.neural.estimate import estimate_seconds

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
