"""CASCADE-Net, whose ablations are settings, and its losses (equations 9 to 11)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.contract import Settings
from methods.families.cascade.alignment import Alignment, Dynamics
from methods.families.cascade.encoder import VisitEncoder
from methods.families.cascade.predictor import Predictor
from methods.families.cascade.series import Series
from methods.neural.batch import Batch


class AlignedNet(nn.Module):
    """What CASCADE-Net and the `neural_ode` baseline share: the encoder and the alignment."""

    def __init__(self, encoder: VisitEncoder, settings: Settings) -> None:
        super().__init__()
        self.encoder, self.settings = encoder, settings
        self.alignment = None
        if settings.get("alignment", True):
            field = Dynamics(settings["width"])
            self.alignment = Alignment(field, settings["grid_months"], settings["ode_steps"])

    def align(self, batch: Batch) -> tuple[Series, dict[str, Tensor]]:
        """The sequence to predict from, and the reconstruction loss if there is an ODE."""
        visits = self.encoder(batch)
        if self.alignment is None:
            return visits.closed_up(), {}
        aligned, reconstruction = self.alignment(visits, batch.months)
        return aligned, {"reconstruction": reconstruction}

    def total(self, parts: dict[str, Tensor]) -> dict[str, Tensor]:
        """Equation 10, with the reconstruction loss added."""
        loss = parts["task"]
        for name, setting in WEIGHTS.items():
            if name in parts:
                loss = loss + self.settings[setting] * parts[name]
        return {"loss": loss} | parts


# The setting that weighs each term beside the task loss.
WEIGHTS = {"reconstruction": "reconstruction_weight", "counterfactual": "beta", "l1": "beta"}


class CascadeNet(AlignedNet):
    """From a `Batch` to logits (patients, classes). Only `losses` draws counterfactual noise."""

    def __init__(self, encoder: VisitEncoder, classes: int, settings: Settings) -> None:
        super().__init__(encoder, settings)
        layout = {name: settings[name] for name in ("tcn_layers", "transformer_layers", "heads")}
        self.predictor = Predictor(settings["width"], classes, **layout)

    def forward(self, batch: Batch) -> Tensor:
        return self.attend(batch)[0]

    def attend(self, batch: Batch) -> tuple[Tensor, Series]:
        """The logits and the attention of equation 7."""
        return self.predictor(self.align(batch)[0])

    def losses(self, batch: Batch, labels: Tensor) -> dict[str, Tensor]:
        latents, parts = self.align(batch)
        logits, attention = self.predictor(latents)
        parts["task"] = F.cross_entropy(logits, labels)
        # Drawn in every variant, so that all of them get the same random numbers afterwards.
        noise = self.settings["sigma"] * torch.randn_like(attention.values)
        if self.settings["beta"] and self.settings["penalty"] == "l1":
            parts["l1"] = attention.mean().mean()
        elif self.settings["beta"]:
            parts["counterfactual"] = self._counterfactual(
                latents, noise * attention.values, logits
            )
        return self.total(parts)

    def _counterfactual(self, latents: Series, shift: Tensor, logits: Tensor) -> Tensor:
        changed, _ = self.predictor(latents.holding(latents.values + shift))
        return F.kl_div(
            changed.log_softmax(1), logits.log_softmax(1), reduction="batchmean", log_target=True
        )
