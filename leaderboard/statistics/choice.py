"""Which test decides a run's verdicts, which are shown beside it, and how each is described."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from leaderboard.predictions import Predictions
from leaderboard.results import Run
from leaderboard.statistics.bootstrap import DRAWS, bootstrap
from leaderboard.statistics.delong import delong
from leaderboard.statistics.paired import PairedTest, corrected_t, plain_t


@dataclass(frozen=True)
class Procedure:
    """A test before it is computed. `description` follows "by", and `limit` is a sentence."""

    name: str
    description: str
    limit: str
    compute: Callable[[], PairedTest]


def procedures(
    run: Run, predictions: Predictions, fold_scores: Mapping[str, np.ndarray]
) -> list[Procedure]:
    """The deciding test, then the second views."""
    resampled = Procedure(
        "patient bootstrap",
        f"a paired bootstrap of patients within classes ({DRAWS:,} draws)",
        "The patient bootstrap speaks of the fitted models, not of training the methods again.",
        lambda: bootstrap(predictions, run.focus_label, run.seed),
    )
    ranks = Procedure(
        "DeLong",
        "DeLong's test",
        "DeLong's test also holds the models fixed.",
        lambda: delong(predictions),
    )
    corrected = Procedure(
        "corrected t",
        "the corrected resampled t-test (Nadeau and Bengio, 2003) on per-fold differences",
        "With repeats, the corrected t is too liberal.",
        lambda: corrected_t(fold_scores, run.protocol.folds),
    )
    plain = Procedure(
        "plain t",
        "the paired t-test on per-fold differences",
        "The plain paired t ignores that folds share their training patients.",
        lambda: plain_t(fold_scores),
    )
    return [resampled, ranks] if run.external else [corrected, resampled, ranks, plain]
