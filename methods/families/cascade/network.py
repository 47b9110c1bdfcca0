"""CASCADE-Net, whose ablations are settings, and its losses (equations 9 to 11)."""

import math
from collections.abc import Mapping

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
        self.weights = {"task": 1.0, "reconstruction": settings["reconstruction_weight"]}
        self.alignment = None
        if settings.get("alignment", True):
            field = Dynamics(settings["width"], settings["ode_steps"])
            self.alignment = Alignment(field, settings["grid_months"])

    def align(self, batch: Batch) -> tuple[Series, dict[str, Tensor]]:
        """The sequence to predict from, and the reconstruction loss if there is an ODE."""
        visits = self.encoder(batch)
        if self.alignment is None:
            return visits.closed_up(), {}
        aligned, reconstruction = self.alignment(visits, batch.months)
        return aligned, {"reconstruction": reconstruction}

    def total(self, parts: dict[str, Tensor]) -> dict[str, Tensor]:
        """Equation 10, with the reconstruction loss added."""
        terms = [self.weights[name] * part for name, part in parts.items() if name != "task"]
        return {"loss": sum(terms, parts["task"])} | parts

    def weigh_terms(self, losses: Mapping[str, Tensor]) -> dict[str, float]:
        """Each term's weight, and its share of the summed gradient norms, from a sample's losses.

        Unless `beta` is given, it is set so that the penalty has the share `penalty_share`.
        """
        norms = {name: self._gradient_norm(losses[name]) for name in self.weights if name in losses}
        penalty = self.settings.get("penalty")
        if penalty in norms and self.settings["beta"] is None:
            others = sum(self.weights[name] * n for name, n in norms.items() if name != penalty)
            odds = self.settings["penalty_share"] / (1 - self.settings["penalty_share"])
            self.weights[penalty] = odds * others / (norms[penalty] or math.inf)
        weighted = {name: self.weights[name] * norm for name, norm in norms.items()}
        total = sum(weighted.values()) or math.inf
        metrics = {f"weight_{name}": self.weights[name] for name in norms if name != "task"}
        return metrics | {f"gradient_share_{name}": n / total for name, n in weighted.items()}

    def _gradient_norm(self, loss: Tensor) -> float:
        parameters = [p for p in self.parameters() if p.requires_grad]
        gradients = torch.autograd.grad(loss, parameters, retain_graph=True, allow_unused=True)
        return nn.utils.get_total_norm([g for g in gradients if g is not None]).item()


class CascadeNet(AlignedNet):
    """From a `Batch` to logits (patients, classes). Only `losses` draws counterfactual noise."""

    def __init__(self, encoder: VisitEncoder, classes: int, settings: Settings) -> None:
        super().__init__(encoder, settings)
        layout = {name: settings[name] for name in ("tcn_layers", "transformer_layers", "heads")}
        self.predictor = Predictor(settings["width"], classes, **layout)
        self.penalty = None if settings["beta"] == 0 else settings["penalty"]
        if self.penalty:
            self.weights[self.penalty] = settings["beta"] or 0.0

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
        if self.penalty == "l1":
            parts["l1"] = attention.mean().mean()
        elif self.penalty:
            parts["counterfactual"] = self._counterfactual(
                latents, noise * attention.values, logits
            )
        return self.total(parts)

    def _counterfactual(self, latents: Series, shift: Tensor, logits: Tensor) -> Tensor:
        changed, _ = self.predictor(latents.holding(latents.values + shift))
        return F.kl_div(
            changed.log_softmax(1), logits.log_softmax(1), reduction="batchmean", log_target=True
        )
