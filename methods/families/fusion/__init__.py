"""The AT-Attn paper's single-modality and simple fusion baselines, from AT-Attn's own layers."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from methods.contract import Context, Range
from methods.families.sequences import SequenceMethod
from methods.limits import Allowed
from protocols.patients import Labelled, Patients

if TYPE_CHECKING:
    from torch import Tensor, nn

    from methods.neural.batch import Batch, Sizes


class ImageOnly(SequenceMethod):
    """The MRI visits alone."""

    name = "image_only"
    group = "fusion"
    needs: ClassVar[tuple[str, ...]] = ("mri",)
    streams = ("mri",)
    defaults = {"static": False}

    def build(self, sizes: Sizes) -> nn.Module:
        from methods.families.fusion.networks import Single

        return Single("mri", sizes, self.settings)


class ScaleOnly(SequenceMethod):
    """The cognitive scales alone."""

    name = "scale_only"
    group = "fusion"
    needs = ("scales",)
    defaults = {"static": False}

    def build(self, sizes: Sizes) -> nn.Module:
        from methods.families.fusion.networks import Single

        return Single("scales", sizes, self.settings)


class LateFusion(ImageOnly):
    """The mean of an MRI network's and a scale network's probabilities.

    The scale network is fitted first, with its own early stopping: stopped by the mean's loss, it
    would overfit. Its probabilities reach the MRI network's batches as `features`.
    """

    name = "late_fusion"
    needs = ("scales", "mri")
    scales: ScaleOnly | None = None

    def fit(self, train: Labelled, validation: Labelled) -> None:
        folder = self.context.checkpoint and self.context.checkpoint / "scales"
        context = Context(self.context.seed, device=self.context.device, checkpoint=folder)
        self.scales = ScaleOnly(self.settings, context)
        self.scales.fit(train, validation)
        super().fit(train, validation)

    def features(self, patients: Patients) -> np.ndarray:
        return self.scales.predict_proba(patients) if self.scales else super().features(patients)

    def probabilities(self, network: nn.Module, batch: Batch) -> Tensor:
        mean = (super().probabilities(network, batch) + batch.features) / 2
        return mean.where(batch.has_mri.any(1, keepdim=True), batch.features)

    def save(self, folder: Path) -> None:
        assert self.scales
        super().save(folder)
        (folder / "scales").mkdir(exist_ok=True)
        self.scales.save(folder / "scales")

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.scales = ScaleOnly(self.settings, self.context)
        self.scales.load(folder / "scales")


class _Fusion(SequenceMethod):
    group = "fusion"
    needs = ("scales", "mri")
    streams = ("mri",)


class ConcatFusion(_Fusion):
    """One classifier on the pooled MRI, pooled scales and static columns."""

    name = "concat_fusion"

    def build(self, sizes: Sizes) -> nn.Module:
        from methods.families.fusion.networks import Concat

        return Concat(sizes, self.settings)


class ConcatModdrop(ConcatFusion):
    """Concatenation, trained with one modality hidden from some patients."""

    name = "concat_moddrop"
    defaults = {"modality_dropout": 0.3}
    limits = {"modality_dropout": Allowed(0.0, 1)}
    space = SequenceMethod.space | {"modality_dropout": Range(0.05, 0.6)}


class GatedFusion(_Fusion):
    """A gate between pooled MRI and pooled scales, given the share of visits with a scan."""

    name = "gated_fusion"

    def build(self, sizes: Sizes) -> nn.Module:
        from methods.families.fusion.networks import Gated

        return Gated(sizes, self.settings)


METHODS = (ImageOnly, ScaleOnly, LateFusion, ConcatFusion, ConcatModdrop, GatedFusion)
