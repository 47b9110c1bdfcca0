"""What AT-Attn and the fusion baselines declare alike, so that they compete on equal terms."""

from methods.contract import Range
from methods.neural.method import NeuralMethod
from methods.neural.settings import SWITCH, Allowed


class SequenceMethod(NeuralMethod):
    """A network made of `methods.neural.layers`."""

    citation = (
        "AT-Attn: Temporal-Aware Cross-Attention for Longitudinal Multimodal Alzheimer's Disease "
        "Diagnosis"
    )
    cuda_graph = True
    defaults = {"width": 256, "dropout": 0.1, "change_and_time": True, "static": True}
    quick = {"width": 32}
    limits = {
        "width": Allowed(2, 4096),
        "dropout": Allowed(0.0, 0.95),
        "change_and_time": SWITCH,
        "static": SWITCH,
    }
    space = NeuralMethod.space | {"width": (32, 64, 128, 256), "dropout": Range(0.0, 0.5)}
