"""The AT-Attn paper's single-modality and simple fusion baselines, from AT-Attn's own layers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from methods.contract import Range
from methods.neural.sequences import SequenceMethod
from methods.neural.settings import Allowed

if TYPE_CHECKING:
    from torch import Tensor, nn

    from methods.neural.batch import Batch, Sizes


class ImageOnly(SequenceMethod):
    """The MRI visits alone."""

    name = "image_only"
    group = "fusion"
    needs = streams = ("mri",)
    defaults = {"static": False}

    def build(self, sizes: Sizes) -> nn.Module:
        from methods.fusion.networks import Single

        return Single("mri", sizes, self.settings)


class ScaleOnly(SequenceMethod):
    """The cognitive scales alone."""

    name = "scale_only"
    group = "fusion"
    needs = ("scales",)
    defaults = {"static": False}

    def build(self, sizes: Sizes) -> nn.Module:
        from methods.fusion.networks import Single

        return Single("scales", sizes, self.settings)


class _Fusion(SequenceMethod):
    group = "fusion"
    needs = ("scales", "mri")
    streams = ("mri",)


class LateFusion(_Fusion):
    """The mean of an MRI network's and a scale network's probabilities."""

    name = "late_fusion"
    defaults = {"static": False}

    def build(self, sizes: Sizes) -> nn.Module:
        from methods.fusion.networks import Late

        return Late(sizes, self.settings)

    def losses(self, network: nn.Module, batch: Batch, labels: Tensor) -> Mapping[str, Tensor]:
        from torch.nn.functional import cross_entropy

        scales, mri = (cross_entropy(logits, labels, reduction="none") for logits in network(batch))
        scales, mri = scales.mean(), (mri * batch.has_mri.any(1)).mean()
        return {"loss": scales + mri, "scales_loss": scales, "mri_loss": mri}

    def probabilities(self, network: nn.Module, batch: Batch) -> Tensor:
        scales, mri = (logits.double().softmax(1) for logits in network(batch))
        return ((scales + mri) / 2).where(batch.has_mri.any(1, keepdim=True), scales)


class ConcatFusion(_Fusion):
    """One classifier on the pooled MRI, pooled scales and static columns."""

    name = "concat_fusion"

    def build(self, sizes: Sizes) -> nn.Module:
        from methods.fusion.networks import Concat

        return Concat(sizes, self.settings)


class ConcatModdrop(ConcatFusion):
    """Concatenation, trained with one modality hidden from some patients."""

    name = "concat_moddrop"
    defaults = {"modality_dropout": 0.3}
    limits = {"modality_dropout": Allowed(0.0, 1)}
    space = SequenceMethod.space | {"modality_dropout": Range(0.05, 0.6)}


class GatedFusion(_Fusion):
    """A gate between pooled MRI and pooled scales that knows how many scans are missing."""

    name = "gated_fusion"

    def build(self, sizes: Sizes) -> nn.Module:
        from methods.fusion.networks import Gated

        return Gated(sizes, self.settings)


METHODS = (ImageOnly, ScaleOnly, LateFusion, ConcatFusion, ConcatModdrop, GatedFusion)
