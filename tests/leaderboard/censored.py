"""Made-up forecasts, with and without censoring, whose truth is known."""

from dataclasses import replace

import numpy as np

from leaderboard.predictions import Part, Predictions
from protocols.censoring import FollowUp
from protocols.protocol import load_protocol
from tests.leaderboard.made_up import made_up

SKILLS = {"cox": 1.0, "lr": 0.5}


def censored(skills=SKILLS, patients=300, leaving=0.028, step=None, seed=0, **changes):
    """Exponential times from month 12. At the default rate of `leaving`, 40% are censored by month
    36. `step` is the months between visits. A method of skill 1 predicts the true risk."""
    results = made_up(skills, patients, ("stable", "converter"), seed=seed, **changes)
    rng, ids = np.random.default_rng(seed), results.predictions.ids
    frailty, other = rng.normal(size=(2, patients))
    onset, leaves = rng.exponential(size=(2, patients))
    onset, leaves = onset / (0.012 * np.exp(frailty)), leaves / max(leaving, 1e-12)
    if step:
        onset, leaves = np.ceil(onset / step) * step, np.ceil(leaves / step) * step
    follow_up = FollowUp(12 + np.minimum(onset, leaves), onset <= leaves, 12, 36)
    guesses = np.array([s * frailty + (1 - s) * other for s in skills.values()])
    risk = 1 - np.exp(-24 * 0.012 * np.exp(guesses))
    proba, labels, weights = np.stack([1 - risk, risk], 2), follow_up.labels, follow_up.weights()

    def part(old):
        rows = ids.searchsorted(old.ids)
        own = None if weights is None else weights[rows]
        return Part(old.ids, labels[rows], proba[:, rows], own, follow_up.take(rows))

    parts = {
        (fold.repeat, fold.number): (part(fold.validation), part(fold.test))
        for fold in results.predictions.folds
    }
    counts = {
        "protocol": load_protocol("conversion5fold"),
        "class_counts": ((labels == 0).sum().item(), (labels == 1).sum().item()),
        "censored": (labels < 0).sum().item(),
    }
    run = results.run.model_copy(update=counts | changes)
    return replace(results, run=run, predictions=Predictions.of(list(skills), parts))
