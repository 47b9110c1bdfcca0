"""Cross-fit the scan encoder, so that training scans get out-of-fold embeddings.

An encoder overfits its training scans. A network trained on those embeddings relies too much on
imaging, and does worse on new patients than with no imaging at all. So several encoders are fitted,
each on all but one fold of the training patients, and each embeds its held-out fold. Their hidden
features are not comparable, so the embedding is their class scores.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from methods.contract import Context, Settings
from methods.neural.batch import read_scans
from methods.neural.scans.encoders import (
    encode,
    encode_stored,
    encoder_width,
    new_encoder,
    start_encoder,
)
from methods.neural.settings import TRAINING
from methods.neural.tensors import arrays_of, as_tensor
from methods.neural.training.seeding import seeded
from methods.neural.training.trainer import Losses, Problem, Trainer
from methods.neural.training.weighting import validation_metrics
from methods.storage.arrays import Arrays, nest
from methods.vectors.scans import progression_map
from protocols.censoring import CENSORED
from protocols.patients import Labelled
from protocols.streams import Volumes

MEMBERS = 3
# Independent of any method's settings, so that all methods can share the encoders.
MEMBER_TRAINING: Settings = TRAINING | {
    "max_epochs": 5,
    "batch_size": 64,
    "learning_rate": 5e-4,
    "warmup_epochs": 1,
    "stop_on": "loss",
}


class Member(nn.Module):
    """Scans to class scores, on a scale that all members share once they are calibrated."""

    shift: Tensor
    gain: Tensor

    def __init__(self, settings: Settings, shape: tuple[int, ...], classes: int) -> None:
        super().__init__()
        self.encoder = new_encoder(settings, shape)
        self.head = nn.Linear(encoder_width(settings), classes)
        self.register_buffer("shift", torch.zeros(classes))
        self.register_buffer("gain", torch.ones(()))

    def forward(self, scans: Tensor) -> Tensor:
        logits = self.head(encode(self.encoder, scans))
        return (logits - logits.mean(1, keepdim=True) - self.shift) * self.gain

    def calibrate(self, scores: Tensor) -> Tensor:
        """Fit the standardisation on these held-out scores, and return them standardised."""
        self.shift.copy_(scores.mean(0))
        self.gain.fill_(1 / ((scores - self.shift).std().item() or 1))
        return (scores - self.shift) * self.gain


class Committee(nn.ModuleList):
    """The members' mean scores, for scans that none of them has seen, and a progression score.

    Class scores of single scans blur the small changes between a patient's visits. The progression
    score keeps them. It uses no label, and is the one that the history methods get.
    """

    gain: Tensor
    progression: Tensor

    def __init__(self, settings: Settings, shape: tuple[int, ...], classes: int) -> None:
        super().__init__(Member(settings, shape, classes) for _ in range(MEMBERS))
        self.register_buffer("gain", torch.ones(classes))
        self.register_buffer("progression", torch.zeros(shape))

    def forward(self, scans: Tensor) -> Tensor:
        scores = torch.stack([member(scans) for member in self]).mean(0) * self.gain
        return torch.cat([scores, (scans * self.progression).sum((2, 3, 4))], 1)

    def calibrate(self, unseen: Tensor, mean: Tensor) -> None:
        """Rescale the mean to the variance of one member's scores, which networks are trained on.

        On new scans the mean's variance is its covariance with a member. That can be measured on
        the training scans, where its variance itself is inflated by the members fitted on them.
        """
        share = (unseen * mean).sum(0) / unseen.square().sum(0)
        self.gain.copy_(share.nan_to_num(1).clamp(1 / MEMBERS, 1).rsqrt())


def fit_committee(
    settings: Settings, context: Context, volumes: Volumes, train: Labelled
) -> Arrays:
    """Return the committee's `weights`, and the training scans' out-of-fold scores as `unseen`."""
    device, store = torch.device(context.device), volumes.open()
    rows, owner = volumes.rows[volumes.available], train.patients.owner[volumes.available]
    labels, scores = train.labels[owner], np.zeros((len(rows), len(train.classes)), np.float32)
    weights = None if train.weights is None else train.weights[owner]
    # The members' folds are stratified by class.
    scanned = np.random.default_rng(context.shared_seed).permutation(np.unique(owner))
    scanned = scanned[np.argsort(train.labels[scanned], kind="stable")]
    with seeded(context.shared_seed, device):
        committee = Committee(settings, volumes.shape, len(train.classes))
    for number, member in enumerate(committee.to(device).eval()):
        assert isinstance(member, Member)
        if (train.labels[scanned] != CENSORED).sum() < MEMBERS:  # too few, so every score is zero
            member.gain.zero_()
            continue
        unseen = np.isin(owner, scanned[number::MEMBERS])
        start_encoder(member, settings, store, rows[~unseen])
        problem = _problem(member, store, rows, labels, weights, unseen)
        own = Context(context.shared_seed + number, device=context.device)
        Trainer(problem, MEMBER_TRAINING, own).fit()
        raw = encode_stored(member, store, rows[unseen], device)
        scores[unseen] = member.calibrate(raw).numpy(force=True)
    committee.progression.copy_(
        as_tensor(progression_map(volumes, train.patients, context.cache), device)
    )
    seen = encode_stored(committee, store, rows, device)
    committee.calibrate(as_tensor(scores, device), seen[:, :-1])
    scores = np.hstack([scores, seen[:, -1:].numpy(force=True)])
    return nest({"weights": arrays_of(committee), "unseen": {"rows": rows, "scores": scores}})


def _problem(
    member: Member,
    store: np.ndarray,
    rows: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    unseen: np.ndarray,
) -> Problem:
    device = member.gain.device
    fitted, targets = rows[~unseen], as_tensor(labels[~unseen], device).long()
    fitted_weights, unseen_weights = (
        None if weights is None else weights[part] for part in (~unseen, unseen)
    )

    def losses(scans: Tensor) -> Losses:
        logits = member(read_scans(store, fitted[scans.numpy()], device))
        return {"loss": F.cross_entropy(logits, targets[scans])}

    def validate() -> dict[str, float]:
        probabilities = encode_stored(member, store, rows[unseen], device).softmax(1)
        return validation_metrics(probabilities.numpy(force=True), labels[unseen], unseen_weights)

    return Problem(member, len(fitted), losses, validate, fitted_weights)
