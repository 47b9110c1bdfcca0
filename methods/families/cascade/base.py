"""The base classes of CASCADE-Net and its baselines, which import torch only to fit or load."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, ClassVar

from methods.contract import STREAMS, Range, Settings
from methods.limits import SWITCH, Allowed
from methods.neural.method import NeuralMethod
from protocols.errors import InputError
from protocols.patients import Patients

if TYPE_CHECKING:
    from torch import Tensor, nn

    from methods.neural.batch import Batch, Sizes

MAX_GRID_POINTS = 1000


class OnVisitEncoder(NeuralMethod):
    """A network over CASCADE-Net's visit encoder, trained as in its paper."""

    group = "cascade"
    citation = "Ocen et al., Journal of Intelligent Learning Systems and Applications 2025"
    needs: ClassVar[tuple[str, ...]] = ("imaging",)
    streams = STREAMS
    defaults = {
        "width": 128,
        "dropout": 0.1,
        "clinical": False,
        "encoder": "small",
        "learning_rate": 1e-4,
        "weight_decay": 0.0,
        "schedule": "constant",
        "warmup_epochs": 0,
        "patience": 20,
        "stop_on": "loss",
    }
    quick = {"width": 32, "schedule": "cosine", "batch_size": 32}
    limits = {"width": Allowed(4, 4096), "dropout": Allowed(0.0, 0.9), "clinical": SWITCH}
    space = {
        "learning_rate": Range(1e-4, 1e-2, log=True),
        "weight_decay": (0.0, 0.01, 0.1, 1.0),
        "width": (16, 32, 64, 128),
        "dropout": Range(0.0, 0.5),
    }
    timed: ClassVar[bool] = True  # whether the network reads the times of visits
    mapped: tuple[str, ...] = ()  # the streams that have convolutional branches

    @classmethod
    def sources(cls, settings: Settings) -> Collection[str]:
        clinical = ("scales", "static") if settings["clinical"] else ()
        timed = cls.timed and settings.get("alignment", True)
        return {*cls.streams, *clinical, *(["schedule"] if timed else [])}

    @abstractmethod
    def network_type(self) -> type[nn.Module]: ...

    def build_encoders(
        self, shapes: Mapping[str, tuple[int, ...]]
    ) -> tuple[Mapping[str, nn.Module], int]:
        from methods.families.cascade.encoder import MAP_WIDTH, ScanBranch

        if self.settings["encoder"] == "med3d":
            return super().build_encoders(shapes)
        self.mapped = tuple(shapes)
        return {name: ScanBranch(shape) for name, shape in shapes.items()}, MAP_WIDTH

    def build(self, sizes: Sizes) -> nn.Module:
        from methods.families.cascade.encoder import VisitEncoder
        from methods.neural.training.seeding import seed_by_name

        layout = {name: self.settings[name] for name in ("width", "dropout", "clinical")}
        encoder = VisitEncoder(sizes, mapped=self.mapped, **layout)
        network = self.network_type()(encoder, sizes.classes, self.settings)
        return seed_by_name(network, self.context.seed)


class OdeMethod(OnVisitEncoder):
    """A network with the Neural ODE alignment, and so with losses of its own."""

    defaults = {"grid_months": 6.0, "ode_steps": 4, "reconstruction_weight": 0.1}
    quick = {"ode_steps": 1}
    limits = {
        "grid_months": Allowed(0.01),
        "ode_steps": Allowed(1, 1000),
        "reconstruction_weight": Allowed(0.0),
    }
    space = OnVisitEncoder.space | {"reconstruction_weight": Range(0.01, 3.0, log=True)}

    def prepare(self, patients: Patients) -> Settings:
        facts = super().prepare(patients)
        longest, step = patients.months.max(), self.settings["grid_months"]
        if self.settings.get("alignment", True) and longest / step > MAX_GRID_POINTS:
            raise InputError(
                f"A follow-up of {longest:g} months needs more than {MAX_GRID_POINTS} grid points "
                f"at {self.name}.grid_months = {step:g}. Check the cohort's time unit, or raise "
                "grid_months."
            )
        return facts

    def losses(self, network: nn.Module, batch: Batch, labels: Tensor) -> Mapping[str, Tensor]:
        return network.losses(batch, labels)  # type: ignore[operator]

    def start_epoch(
        self, network: nn.Module, sample: Callable[[], Mapping[str, Tensor]]
    ) -> Mapping[str, float]:
        return network.weigh_terms(sample())  # type: ignore[operator]
