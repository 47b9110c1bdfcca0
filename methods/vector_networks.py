"""Networks on one row of numbers a patient, from their authors' packages, on the shared trainer."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from methods.contract import EVERYTHING, Range, Settings
from methods.limits import Allowed
from methods.neural.method import NeuralMethod
from methods.vectors import HistoryVector, Vector
from protocols.patients import Labelled, Patients

if TYPE_CHECKING:
    from torch import Tensor, nn

    from methods.neural.batch import Batch, Sizes

RTDL = "Gorishniy et al., NeurIPS 2021"


class VectorNetwork(NeuralMethod):
    """A neural method on one row of numbers a patient, which arrives as `batch.features`.

    Attributes:
        vector: The `Vector` that makes the rows; `HistoryVector` by default.
    """

    vector: ClassVar[type[Vector]] = HistoryVector
    limits = {
        "width": Allowed(1, 4096),
        "blocks": Allowed(1, 32),
        "dropout": Allowed(0.0, 0.9),
    }

    @classmethod
    def sources(cls, settings: Settings) -> Collection[str]:
        plain = cls.features is VectorNetwork.features and not cls.streams
        return cls.vector.sources if plain else EVERYTHING

    def fit_features(self, train: Labelled) -> None:
        self.encode = self.vector.fit(train.patients, self.context.cache)

    def features(self, patients: Patients) -> np.ndarray:
        return self.encode(patients, self.context.cache)

    def save(self, folder: Path) -> None:
        self.encode.save(folder)
        super().save(folder)

    def load(self, folder: Path) -> None:
        self.encode = self.vector.load(folder)
        super().load(folder)


class MLP(VectorNetwork):
    citation = RTDL
    defaults = {"width": 128, "blocks": 2, "dropout": 0.2}
    quick = {"max_epochs": 30}
    space = NeuralMethod.space | {
        "width": (32, 64, 128, 256),
        "blocks": Range(1, 4),
        "dropout": Range(0.0, 0.5),
    }

    def build(self, sizes: Sizes) -> nn.Module:
        import rtdl_revisiting_models as rtdl

        return _on_features(
            rtdl.MLP(
                d_in=sizes.features,
                d_out=sizes.classes,
                n_blocks=self.settings["blocks"],
                d_block=self.settings["width"],
                dropout=self.settings["dropout"],
            )
        )


class FTTransformer(VectorNetwork):
    citation = RTDL
    defaults = {"width": 96, "blocks": 2, "dropout": 0.1, "learning_rate": 3e-4}
    quick = {"width": 32, "blocks": 1, "max_epochs": 25}
    space = NeuralMethod.space | {
        "width": (16, 32, 64, 96),
        "blocks": Range(1, 3),
        "dropout": Range(0.0, 0.4),
    }
    patients_at_once = 64  # the attention of more overflows a CPU's cache
    HEADS = 8
    limits = {"width": tuple(range(HEADS, 257, HEADS))}

    def build(self, sizes: Sizes) -> nn.Module:
        import rtdl_revisiting_models as rtdl

        from methods.neural.dropout import with_fast_dropout

        network = rtdl.FTTransformer(
            n_cont_features=sizes.features,
            cat_cardinalities=[],
            d_out=sizes.classes,
            n_blocks=self.settings["blocks"],
            d_block=self.settings["width"],
            attention_n_heads=self.HEADS,
            attention_dropout=self.settings["dropout"],
            ffn_d_hidden_multiplier=4 / 3,
            ffn_dropout=self.settings["dropout"],
            residual_dropout=0.0,
        )
        # Only the first token is read in the end, so the last feed-forward layer can skip the rest.
        last = network.backbone.blocks[-1]["ffn_normalization"]
        last.register_forward_pre_hook(lambda _, given: given[0][:, :1])
        return _on_features(with_fast_dropout(network), None)


class TabM(VectorNetwork):
    citation = "Gorishniy et al., ICLR 2025"
    defaults = {
        "width": 256,
        "blocks": 2,
        "dropout": 0.1,
        "members": 32,
        "batch_size": 64,
        "learning_rate": 2e-3,
        "stop_on": "loss",
    }
    quick = {"width": 64, "members": 8, "max_epochs": 30}
    space = NeuralMethod.space | {
        "width": (64, 128, 256),
        "blocks": Range(1, 3),
        "dropout": Range(0.0, 0.5),
    }
    limits = {"members": Allowed(1, 256)}

    def build(self, sizes: Sizes) -> nn.Module:
        import tabm

        return _on_features(
            tabm.TabM.make(
                n_num_features=sizes.features,
                d_out=sizes.classes,
                n_blocks=self.settings["blocks"],
                d_block=self.settings["width"],
                dropout=self.settings["dropout"],
                k=self.settings["members"],
            )
        )

    def losses(self, network: nn.Module, batch: Batch, labels: Tensor) -> Mapping[str, Tensor]:
        """Each member learns on its own; only their probabilities are averaged."""
        from torch.nn.functional import cross_entropy

        logits = network(batch).transpose(1, 2)  # (patients, classes, members)
        return {"loss": cross_entropy(logits, labels[:, None].expand(-1, logits.shape[2]))}

    def probabilities(self, network: nn.Module, batch: Batch) -> Tensor:
        return network(batch).double().softmax(2).mean(1)


def _on_features(network: nn.Module, *others: None) -> nn.Module:
    """Make a library's network take a `Batch`, and pass it the features."""
    network.register_forward_pre_hook(lambda _, given: (given[0].features, *others))
    return network
