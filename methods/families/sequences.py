"""The settings that AT-Attn and the fusion baselines share, so that they are comparable."""

from collections.abc import Collection

from methods.contract import Range, Settings
from methods.limits import SWITCH, Allowed
from methods.med3d.weights import PRETRAINED, RANDOM
from methods.neural.method import NeuralMethod
from protocols.errors import InputError
from protocols.patients import Patients


class SequenceMethod(NeuralMethod):
    """A network made of `methods.neural.layers`."""

    citation = (
        "AT-Attn: Temporal-Aware Cross-Attention for Longitudinal Multimodal Alzheimer's Disease "
        "Diagnosis"
    )
    cuda_graph = True
    defaults = {"width": 256, "dropout": 0.1, "change_and_time": True, "static": True}
    quick = {"width": 32, "max_epochs": 20}
    limits = {
        "width": Allowed(2, 4096),
        "dropout": Allowed(0.0, 0.95),
        "change_and_time": SWITCH,
        "static": SWITCH,
    }
    space = NeuralMethod.space | {"width": (32, 64, 128, 256), "dropout": Range(0.0, 0.5)}

    @classmethod
    def sources(cls, settings: Settings) -> Collection[str]:
        timed = settings["change_and_time"] or settings.get("time_bias", "none") != "none"
        optional = {
            "scales": "scales" in cls.needs,
            "static": settings["static"],
            "schedule": timed,
        }
        return {*cls.streams, *(kind for kind, read in optional.items() if read)}

    def prepare(self, patients: Patients) -> Settings:
        weights = self.settings.get("weights", PRETRAINED)
        if weights not in (PRETRAINED, RANDOM) and self.settings["encoder"] == "small":
            raise InputError(
                f"{self.name}.weights names Med3D weights, which the small encoder cannot use. "
                f"Add --set {self.name}.encoder=med3d, or use --preset paper."
            )
        return super().prepare(patients)
