"""What a neural method defines, and the fitted model calls."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from methods.contract import EVERYTHING, STREAMS, Method, Settings
from protocols.patients import Labelled, Patients
from protocols.streams import Stream

if TYPE_CHECKING:
    from torch import Tensor, nn

    from methods.neural.batch import Batch, Sizes


class NetworkHooks(Method):
    """The hooks of `NeuralMethod`. Only `build` is required."""

    streams: ClassVar[tuple[str, ...]] = ()
    cuda_graph: ClassVar[bool] = False
    patients_at_once: ClassVar[int] = 256

    @classmethod
    def sources(cls, settings: Settings) -> Collection[str]:
        """What a `Batch` holds, unless `features` or `view` could pass on more."""
        plain = cls.features is NetworkHooks.features and cls.view is NetworkHooks.view
        return EVERYTHING - ({*STREAMS} - {*cls.streams}) if plain else EVERYTHING

    @abstractmethod
    def build(self, sizes: Sizes) -> nn.Module:
        """Return a new network from a `Batch` of these `sizes` to logits (patients, classes)."""

    def targets(self, part: Labelled) -> np.ndarray:
        """Return what `losses` gets as its `labels`, with a row a patient; by default, the labels.

        A `survival` method makes them from `part.follow_up`.
        """
        return part.labels

    def losses(self, network: nn.Module, batch: Batch, labels: Tensor) -> Mapping[str, Tensor]:
        """Return named batch means. "loss" is minimised; each is reported as `train_<name>`.

        Patients are resampled by their censoring weights, so a plain mean is a weighted one. A
        `survival` method gets every patient once, and its "loss" is also its validation loss.
        """
        from torch.nn.functional import cross_entropy

        return {"loss": cross_entropy(network(batch), labels)}

    def start_epoch(
        self, network: nn.Module, sample: Callable[[], Mapping[str, Tensor]]
    ) -> Mapping[str, float]:
        """Prepare an epoch, and return further metrics for its point of the learning curves.

        Args:
            network: The network, in evaluation mode.
            sample: Computes `losses` on a random sample of training patients.
        """
        return {}

    def own_rates(self, network: nn.Module) -> Mapping[nn.Module, float]:
        """Return the submodules that learn at a rate of their own, and without weight decay."""
        return {}

    def probabilities(self, network: nn.Module, batch: Batch) -> Tensor:
        """Return class probabilities (patients, classes); by default the logits' softmax."""
        return network(batch).double().softmax(1)

    def build_encoders(
        self, shapes: Mapping[str, tuple[int, ...]]
    ) -> tuple[Mapping[str, nn.Module], int]:
        """Return new scan encoders for end-to-end training, and the width of their embeddings.

        Args:
            shapes: The scan shape of each stream of volumes.
        """
        from methods.neural.scans.encoders import encoder_width, new_encoder

        encoders = {name: new_encoder(self.settings, shape) for name, shape in shapes.items()}
        return encoders, encoder_width(self.settings)

    def fit_features(self, train: Labelled) -> None:
        """Fit what `features` needs on `train`. Extend `save` and `load` to keep it."""

    def features(self, patients: Patients) -> np.ndarray:
        """Return the method's own (patients, features), which arrive as `Batch.features`."""
        return np.zeros((len(patients), 0), np.float32)

    def view(self, patients: Patients) -> Patients:
        """Transform the patients before they are batched, in training and prediction alike."""
        return patients

    def imaging(self, patients: Patients) -> dict[str, Stream]:
        """Return those of the method's `streams` in which these patients have a scan."""
        streams = patients.streams.items()
        return {name: s for name, s in streams if name in self.streams and s.available.any()}
