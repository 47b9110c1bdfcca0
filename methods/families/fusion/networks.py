"""Networks that pool each modality separately, then fuse the pooled vectors."""

import torch
from torch import Tensor, nn

from methods.contract import Settings
from methods.neural.batch import Batch, Sizes
from methods.neural.layers import AttentionPool, Classifier, ModalityEncoder, mlp
from methods.neural.packing import Visits


class PooledModality(nn.Module):
    """A batch's `scales` or `mri` to (patients, width); zero for a patient without any."""

    def __init__(self, modality: str, sizes: Sizes, settings: Settings) -> None:
        super().__init__()
        self.modality, self.width, inputs = modality, settings["width"], getattr(sizes, modality)
        self.encoder = (
            ModalityEncoder(inputs, self.width, settings["change_and_time"]) if inputs else None
        )
        self.pool = AttentionPool(self.width)

    def forward(self, batch: Batch) -> Tensor:
        if self.encoder is None:
            return batch.scales.new_zeros(len(batch.seen), self.width)
        visits = Visits(batch.has_mri if self.modality == "mri" else batch.seen, batch.months / 12)
        return self.pool(self.encoder(getattr(batch, self.modality), visits), visits)


def _classifier(vectors: int, sizes: Sizes, settings: Settings) -> Classifier:
    width, static = settings["width"], sizes.static if settings["static"] else 0
    return Classifier(vectors * width, static, width, sizes.classes, settings["dropout"])


class Single(nn.Module):
    def __init__(self, modality: str, sizes: Sizes, settings: Settings) -> None:
        super().__init__()
        self.summary = PooledModality(modality, sizes, settings)
        self.classifier = _classifier(1, sizes, settings)

    def forward(self, batch: Batch) -> Tensor:
        return self.classifier([self.summary(batch)], batch.static)


class Concat(nn.Module):
    """In training, a `modality_dropout` share of scanned patients lose one of the two vectors."""

    def __init__(self, sizes: Sizes, settings: Settings) -> None:
        super().__init__()
        self.scales, self.mri = (
            PooledModality("scales", sizes, settings),
            PooledModality("mri", sizes, settings),
        )
        self.classifier = _classifier(2, sizes, settings)
        self.modality_dropout = settings.get("modality_dropout", 0)

    def forward(self, batch: Batch) -> Tensor:
        mri, scales = self.mri(batch), self.scales(batch)
        if self.training and self.modality_dropout:
            draw, each = torch.rand_like(mri[:, :1]), self.modality_dropout / 2
            mri = mri.masked_fill(draw < each, 0)
            scales = scales.masked_fill((draw > 1 - each) & batch.has_mri.any(1, keepdim=True), 0)
        return self.classifier([mri, scales], batch.static)


class Gated(nn.Module):
    """A gate for each feature, given the share of visits scanned. It is zero without a scan."""

    def __init__(self, sizes: Sizes, settings: Settings) -> None:
        super().__init__()
        width = settings["width"]
        self.scales, self.mri = (
            PooledModality("scales", sizes, settings),
            PooledModality("mri", sizes, settings),
        )
        self.gate = mlp(2 * width + 1, width // 2, width)
        self.classifier = _classifier(1, sizes, settings)

    def forward(self, batch: Batch) -> Tensor:
        mri, scales = self.mri(batch), self.scales(batch)
        scanned = batch.has_mri.sum(1, keepdim=True) / batch.seen.sum(1, keepdim=True)
        gate = self.gate(torch.cat([mri, scales, scanned], 1)).sigmoid() * (scanned > 0)
        return self.classifier([scales + gate * (mri - scales)], batch.static)
