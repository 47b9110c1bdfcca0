"""What the product's own tests conclude from each study, and how often they are wrong."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from benchmarks.false_positives.studies import FOCUS, LEARNERS, NULL_PAIRS, TWINS
from leaderboard.predictions import Predictions
from leaderboard.statistics.bootstrap import bootstrap
from leaderboard.statistics.choice import WithFloor
from leaderboard.statistics.influence import Influences, influences
from leaderboard.statistics.multiplicity import could_be_best, holm, max_t
from leaderboard.statistics.paired import ALPHA, PairedTest, corrected_t, judge, score_interval
from leaderboard.statistics.verdicts import within
from protocols.metrics import LOWER_IS_BETTER

METRICS = ("roc_auc", "macro_f1", "log_loss", "sens_at_90spe")
REPEATS = (1, 3, 10)
STABLE = len(LEARNERS) - 1  # the last learner has rare bad fits, and is reported apart
PAIRS = list(combinations(range(STABLE), 2))
EACH = np.eye(len(LEARNERS))
CONTRASTS = np.array([EACH[first] - EACH[second] for first, second in PAIRS])
AGAINST_FIRST = CONTRASTS[: STABLE - 1]
# A study's mean scores by metric, its deciding test, and the corrected t.
Tested = tuple[Mapping[str, np.ndarray], PairedTest, PairedTest]


def cross_validation(predictions: Predictions) -> dict[int, Tested]:
    """The same fits, read as a run of each number of repeats."""
    found, runs = influences(predictions, FOCUS), {}
    for repeats in REPEATS:
        units, folds = (
            {metric: values[metric][:, :repeats] for metric in METRICS}
            for values in (found.units, found.folds)
        )
        scores = {metric: own.reshape(len(own), -1) for metric, own in folds.items()}
        runs[repeats] = tested(scores, Influences(units, folds), predictions)
    return runs


def external(predictions: Predictions, seed: int) -> Tested:
    """With 250 draws in place of the report's 2,000."""
    folds = [fold.scores(FOCUS, np.ones((len(fold.patients), 1))) for fold in predictions.folds]
    scores = {metric: np.hstack([fold[metric] for fold in folds]) for metric in METRICS}
    return tested(scores, bootstrap(predictions, FOCUS, seed, 250, vary_shares=True), predictions)


def long_run_means(studies: list[Tested], twins: list[list[int]] = TWINS) -> dict[str, np.ndarray]:
    """Each learner's mean over studies. `twins` share theirs."""
    means = {
        metric: np.mean([one[0][metric] for one in studies], axis=0) for metric in studies[0][0]
    }
    for scores in means.values():
        for own in twins:
            scores[own] = scores[own].mean()
    return means


def outcomes(study: Tested, metric: str, truth: np.ndarray) -> dict[str, float]:
    """One study's rates over the learners and their pairs."""
    means, test, classic = study
    scores, true = means[metric], CONTRASTS @ truth
    equal = true == 0
    ours, theirs = (judge(CONTRASTS @ scores, t.noise(metric, CONTRASTS)) for t in (test, classic))
    low, high = score_interval(metric, scores, test.noise(metric, EACH))[:, :STABLE]
    rates = {
        "interval misses": (true < ours["ci_low"]) | (true > ours["ci_high"]),
        "own interval misses": (truth[:STABLE] < low) | (truth[:STABLE] > high),
        # The hardest case: the margin is exactly the true difference.
        "false equivalence": within(ours["ci_low"], ours["ci_high"], np.abs(true))[~equal],
    }
    for name, found in {"": ours, ", corrected t": theirs}.items():
        for kind, pair in NULL_PAIRS.items():
            own = np.array([other == pair for other in PAIRS])
            rates[f"false positives{name}: {kind}"] = (found["p"] < ALPHA)[equal & own]
        right = np.sign(found["difference"]) == np.sign(true)
        rates[f"power{name}"] = (right & (found["p"] < ALPHA))[~equal]
        rates[f"power, one of 39{name}"] = (right & (found["p"] < ALPHA / 39))[~equal]

    noise = test.noise(metric, AGAINST_FIRST)
    # Less the true differences, every null hypothesis of the family holds.
    null, real = (judge(AGAINST_FIRST @ own, noise)["p"] for own in (scores - truth, scores))
    for name, adjust in {"max-t": lambda p: max_t(p, noise), "Holm": holm}.items():
        rates[f"family-wise error, {name}"] = (adjust(null) < ALPHA).any(keepdims=True)
        rates[f"family power, {name}"] = (adjust(real) < ALPHA)[~equal[: len(real)]]

    sign, last = -1 if metric in LOWER_IS_BETTER else 1, 100 * EACH[-1]
    kept = could_be_best(test, metric, sign * scores - last)
    rates["best set misses"] = ~kept[[(sign * truth - last).argmax()]]
    # Less the true scores, all learners are tied, and the set should hold each of them.
    rates["best set misses, all tied"] = ~could_be_best(test, metric, scores - truth - last)[
        :STABLE
    ]
    bad_fits = EACH[[-1]] - EACH[[0]]
    rates["misses, rare bad fits"] = (
        judge(bad_fits @ (scores - truth), test.noise(metric, bad_fits))["p"] < ALPHA
    )
    return {name: values.mean() for name, values in rates.items() if len(values)}


def tested(scores: dict[str, np.ndarray], test: PairedTest, predictions: Predictions) -> Tested:
    means = {metric: own.mean(axis=1) for metric, own in scores.items()}
    return (
        means,
        WithFloor(test, predictions.labels, predictions.weights),
        corrected_t(scores, len({fold.number for fold in predictions.folds})),
    )
