"""The patient-and-fold t, against slow calculations and simulated studies."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk

from benchmarks.false_positives import measure
from benchmarks.false_positives.studies import POPULATIONS
from leaderboard.board import build_board
from leaderboard.statistics import influence
from leaderboard.statistics.influence import influences
from leaderboard.statistics.paired import ALPHA, judge
from protocols.metrics import pick_threshold
from tests.leaderboard.made_up import in_folds, made_up

A_MINUS_B = np.array([[1.0, -1]])
SLOW = {
    "roc_auc": lambda y, p, w: sk.roc_auc_score(y, p[:, 1], sample_weight=w),
    "macro_f1": lambda y, p, w: sk.f1_score(y, p.argmax(1), average="macro", sample_weight=w),
    "log_loss": lambda y, p, w: np.average(-np.log(p[np.arange(len(y)), y]), weights=w),
}


def by_the_manual(predictions, metric):
    """The difference, its standard error and degrees of freedom, as docs/statistics.md has them."""
    changes, differences = [], []
    for fold in predictions.folds:

        def difference(weights, test=fold.test):
            first, second = (SLOW[metric](test.labels, proba, weights) for proba in test.proba)
            return first - second

        ones = np.ones(len(fold.patients))
        differences.append((fold.repeat, whole := difference(ones)))
        for patient, halved in zip(fold.test.ids, ones - np.diag(ones) / 2, strict=True):
            changes.append((fold.repeat, patient, 2 * (whole - difference(halved))))
    folds = pd.DataFrame(differences).groupby(0)[1]
    repeats, k = folds.ngroups, folds.size()[0]
    phi = pd.DataFrame(changes).pivot(index=1, columns=0, values=2) / k
    p, p1 = (phi.mean(axis=1) ** 2).sum(), (phi**2).sum().mean()
    e = max(folds.var().mean() / k - p1, 0) / repeats
    c, df_p = 2 + (1 - 1 / repeats) / 3, max(2 * p**2 / (phi.mean(axis=1) ** 4).sum(), 2)
    v = c * p + e + (metric == "macro_f1") / np.bincount(predictions.labels).min() ** 2
    df = v**2 / ((c * p) ** 2 / df_p + e**2 / (repeats * (k - 1)))
    return folds.mean().mean(), np.sqrt(v), df, e


@pytest.mark.parametrize("metric", SLOW)
@pytest.mark.parametrize("design", ["repeats", "unequal folds"])
def test_the_rule_equals_a_loop_over_patients(metric, design):
    results = made_up({"a": 1.1, "b": 0.6}, 40, ("x", "y"), repeats=2)
    if design == "unequal folds":
        results = replace(results, predictions=in_folds(results.predictions, [4, 10, 16, 26]))
    # One bad fit, so that the folds differ by more than their patients explain.
    results.predictions.folds[1].test.proba[0] = results.predictions.folds[1].test.proba[0, :, ::-1]
    difference, error, degrees, excess = by_the_manual(results.predictions, metric)
    found = build_board(results).comparisons.set_index("metric").loc[metric]
    assert excess > 0
    assert [-found.ci_high, -found.ci_low] == pytest.approx(
        stats.t.interval(0.95, degrees, difference, error)
    )
    assert found.p == pytest.approx(2 * stats.t.sf(abs(difference) / error, degrees))


def test_groups_of_patients_stand_in_for_a_large_cohort(monkeypatch):
    predictions = made_up({"a": 1.1, "b": 0.6}, 1200).predictions
    exact = influences(predictions, 1).noise("roc_auc", A_MINUS_B).error
    monkeypatch.setattr(influence, "_MOST_UNITS", 400)
    monkeypatch.setattr(influence, "_BLOCK", 100)
    grouped = influences(predictions, 1).noise("roc_auc", A_MINUS_B)
    assert grouped.shared.shape == (1, 400) and grouped.error == pytest.approx(exact, 0.12)


def test_the_thresholds_influence_is_that_of_resampling_the_validation_patients():
    predictions = made_up({"a": 1}, 6000, ("x", "y")).predictions
    fold, rng = predictions.folds[0], np.random.default_rng(0)
    negatives = fold.validation.proba[0, fold.validation.labels == 0, 1]
    positives = fold.test.proba[0, fold.test.labels == 1, 1]
    draws = rng.choice(negatives, (300, len(negatives)))
    spread = np.std([(positives >= pick_threshold(own, own > 1)).mean() for own in draws])
    found = influence._threshold_influence([fold], predictions.ids, 1)
    assert np.linalg.norm(found) == pytest.approx(spread, 0.35)


def test_on_pure_noise_it_keeps_its_level_where_patients_alone_do_not():
    ours, alone = [], []
    for seed in range(60):
        predictions = POPULATIONS[0].study(seed, 1)
        test = influences(predictions, 1)
        noise = test.noise("roc_auc", measure.CONTRASTS)
        difference = measure.CONTRASTS @ test.folds["roc_auc"].mean(axis=(1, 2))
        ours.append(judge(difference, noise)["p"] < ALPHA)
        alone.append(np.abs(difference) > 1.96 * np.linalg.norm(noise.shared, axis=1) / np.sqrt(2))
    assert np.mean(ours) < 0.05 < np.mean(alone)


def test_on_an_external_cohort_the_bootstrap_keeps_its_level_and_the_corrected_t_does_not():
    cohorts = enumerate(POPULATIONS[1].external_studies(60, 40))
    studies = [measure.external(predictions, seed) for seed, predictions in cohorts]
    truth = measure.long_run_means(studies, twins=[])["roc_auc"]
    missed = []
    for means, *tests in studies:
        errors = measure.CONTRASTS @ (means["roc_auc"] - truth)
        missed.append([judge(errors, t.noise("roc_auc", measure.CONTRASTS))["p"] for t in tests])
    ours, corrected = (np.array(missed) < ALPHA).mean(axis=(0, 2))
    assert 0.01 < ours < 0.1 < corrected
