"""Which test decides a run's verdicts, which are shown beside it, and how each is described."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from leaderboard.predictions import Predictions
from leaderboard.results import Run
from leaderboard.statistics.bootstrap import DRAWS, bootstrap
from leaderboard.statistics.delong import delong
from leaderboard.statistics.influence import influences
from leaderboard.statistics.paired import Noise, PairedTest, corrected_t, plain_t
from leaderboard.statistics.sites import by_site
from leaderboard.threads import one_thread
from protocols.metrics import TWO_CLASS_METRICS

_RATES = {"macro_f1", "balanced_accuracy", "sens_at_90spe", "achieved_spe", *TWO_CLASS_METRICS}


@dataclass(frozen=True)
class WithFloor(PairedTest):
    """Adds one misclassified patient's worth of variance to the metrics that count patients.

    Such a metric shows no noise where, by luck, no patient of a small class told two methods apart.
    """

    test: PairedTest
    labels: np.ndarray
    weights: np.ndarray

    def noise(self, metric: str, contrasts: np.ndarray) -> Noise:
        noise = self.test.noise(metric, contrasts)
        if metric == "accuracy":
            return noise.plus(_one_patient(self.weights))
        if metric in _RATES:
            classes = np.unique(self.labels[self.weights > 0])
            return noise.plus(max(_one_patient(self.weights[self.labels == c]) for c in classes))
        return noise


def _one_patient(weights: np.ndarray) -> float:
    """The mean square of a patient's share of the weight: 1/n² without censoring."""
    return np.mean(weights[weights > 0] ** 2) / weights.sum() ** 2


@dataclass(frozen=True)
class Procedure:
    """A test, computed on first use. `description` follows "by", and `limit` is a sentence."""

    name: str
    description: str
    limit: str
    compute: Callable[[], PairedTest]
    decides: bool = False
    only: str | None = None  # the one metric that it can test

    @cached_property
    def test(self) -> PairedTest:
        with one_thread():
            return self.compute()


def procedures(
    run: Run,
    predictions: Predictions,
    fold_scores: Mapping[str, np.ndarray],
    sites: np.ndarray | None = None,
) -> list[Procedure]:
    """The deciding test, then the second views, for the metrics of `fold_scores`."""
    resampled = Procedure(
        "patient bootstrap",
        f"a paired bootstrap of the class shares and of patients within classes ({DRAWS:,} draws)",
        "The patient bootstrap speaks of the fitted models, not of training the methods again.",
        partial(bootstrap, predictions, run.focus_label, run.seed, vary_shares=run.external),
    )
    ranks = Procedure(
        "DeLong",
        "DeLong's test",
        "DeLong's test also holds the models fixed.",
        partial(delong, predictions),
        only="roc_auc",
    )
    if run.external:
        return [_deciding(resampled, predictions), ranks]
    combined = Procedure(
        "patient-and-fold t",
        "a t-test whose variance is about twice the jackknife variance over patients plus the "
        "spread between folds that patients do not explain, with Satterthwaite's degrees of "
        "freedom",
        "",
        partial(influences, predictions, run.focus_label, only=list(fold_scores)),
    )
    if sites is not None:
        unit, count = run.protocol.split_by, len(np.unique(sites))
        combined = Procedure(
            f"{unit}-level t",
            f"a t-test with the {unit} as its unit, whose variance is about twice the jackknife "
            f"variance over the {count} {unit}s, and no less than that of a test on patients and "
            f"folds, with at most {count - 1} degrees of freedom",
            "",
            partial(by_site, predictions, run.focus_label, sites, list(fold_scores)),
        )
    corrected = Procedure(
        "corrected t",
        "the corrected resampled t-test on per-fold differences",
        "Nadeau and Bengio's corrected t has little power with one repeat, and can give too "
        "many false positives with several.",
        partial(corrected_t, fold_scores, run.protocol.folds),
    )
    plain = Procedure(
        "plain t",
        "the paired t-test on per-fold differences",
        "The plain paired t ignores that folds share their training patients. In cross-validation "
        "these three give too many false positives.",
        partial(plain_t, fold_scores),
    )
    return [_deciding(combined, predictions), corrected, resampled, ranks, plain]


def _deciding(procedure: Procedure, predictions: Predictions) -> Procedure:
    return replace(procedure, compute=partial(_floored, procedure, predictions), decides=True)


def _floored(procedure: Procedure, predictions: Predictions) -> PairedTest:
    return WithFloor(procedure.test, predictions.labels, predictions.weights)
