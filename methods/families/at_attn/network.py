"""The AT-Attn network. Its symmetric variant and ablations are settings."""

import torch
from torch import Tensor, nn

from methods.contract import Settings
from methods.families.at_attn.attention import Refinement
from methods.neural.batch import Batch, Sizes
from methods.neural.layers import AttentionPool, Classifier, ModalityEncoder
from methods.neural.packing import Visits


class Network(nn.Module):
    """A `Batch` to logits, by way of the pooled sequences of equation 15.

    Without MRI its sequences would pool to zero, so their layers are not built.
    """

    def __init__(self, sizes: Sizes, settings: Settings) -> None:
        super().__init__()
        self.width = width = settings["width"]
        self.scales = ModalityEncoder(sizes.scales, width, settings["change_and_time"])
        self.mri: ModalityEncoder | None = None
        self.refine_mri: Refinement | None = None
        if sizes.mri:
            self.mri = ModalityEncoder(sizes.mri, width, settings["change_and_time"])
            self.refine_mri = Refinement(settings)
        self.refine_scales = Refinement(settings) if settings["symmetric"] else None

        self.paths = ["mri", "fused_mri", "scales"] if settings["shortcut"] else ["fused_mri"]
        self.paths += ["fused_scales"] if self.refine_scales else []
        pooled = [path for path in self.paths if sizes.mri or path.endswith("scales")]
        self.pools = nn.ModuleDict({path: AttentionPool(width) for path in pooled})
        static = sizes.static if settings["static"] else 0
        self.classifier = Classifier(
            len(self.paths) * width, static, width, sizes.classes, settings["dropout"]
        )

    def forward(self, batch: Batch) -> Tensor:
        sequences, _ = self._sequences(batch)
        pooled = [
            self.pools[path](*sequences[path])
            if path in self.pools
            else batch.scales.new_zeros(len(batch.seen), self.width)
            for path in self.paths
        ]
        return self.classifier(pooled, batch.static)

    @torch.no_grad()
    def explain(self, batch: Batch) -> dict[str, Tensor]:
        """The attention, pooling weights and gate at each visit."""
        sequences, attention = self._sequences(batch)
        if attention is None or self.refine_mri is None:
            return {}
        pool = self.pools["fused_mri"]
        assert isinstance(pool, AttentionPool)
        pairs = batch.has_mri[:, :, None] & batch.seen[:, None, :]
        arrays = {
            "cross_attention": attention.mean(1).where(pairs, torch.nan),
            "mri_weights": pool.weights(*sequences["fused_mri"]).where(batch.seen, torch.nan),
        }
        if gate := self.refine_mri.gate:
            mri, scanned = sequences["mri"]
            cross, _ = self.refine_mri.attention(mri, scanned, *sequences["scales"])
            shares = scanned.pad(gate.mix(mri, cross)[1])[..., 0]
            arrays["gate"] = shares.where(batch.has_mri, torch.nan)
        return arrays

    def _sequences(self, batch: Batch) -> tuple[dict[str, tuple[Tensor, Visits]], Tensor | None]:
        years = batch.months / 12
        seen, scanned = Visits(batch.seen, years), Visits(batch.has_mri, years)
        scales = self.scales(batch.scales, seen)
        sequences, attention = {"scales": (scales, seen)}, None
        if self.mri and self.refine_mri:
            mri = self.mri(batch.mri, scanned)
            fused, attention = self.refine_mri(mri, scanned, scales, seen)
            sequences |= {"mri": (mri, scanned), "fused_mri": (fused, scanned)}
        else:
            mri = scanned.pack(batch.scales.new_zeros(*years.shape, self.width))
        if self.refine_scales:
            sequences["fused_scales"] = self.refine_scales(scales, seen, mri, scanned)[0], seen
        return sequences, attention
