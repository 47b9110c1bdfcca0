"""Scores and tests under censoring, against known truths and slow calculations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from bench.datasets.read import read_dataset
from benchmarks.false_positives import by_design
from benchmarks.false_positives.designs import CENSORING
from leaderboard.analyses import classes
from leaderboard.board import build_board
from leaderboard.predictions import Part, Predictions
from protocols import metrics
from protocols.metrics import concordance, pick_threshold
from protocols.protocol import load_protocol
from protocols.task import make_task
from tests.leaderboard.censored import censored

A_MINUS_B = np.array([[1.0, -1]])


def test_paquid_gives_scikit_survivals_auc_and_c_for_age(shared_data):
    cohort = read_dataset(shared_data / "paquid" / "paquid.csv").cohort
    data = make_task(cohort, load_protocol("paquid-conversion")).data
    risk = data.patients.static.select(["age_init"]).values[:, 0] / 200
    proba = np.c_[1 - risk, risk][None]
    part = Part(data.patients.ids, data.labels, proba, data.weights, data.follow_up)
    found = part.scores(1, proba[..., 1] > 0, np.ones((len(data), 1)))
    # Its weights take the chance of follow-up just after an event, which moves the fifth decimal.
    assert found["c_index"].item() == pytest.approx(0.7681, abs=1e-4)
    assert found["roc_auc"].item() == pytest.approx(0.8149, abs=5e-5)


def test_weighted_scores_agree_with_the_uncensored_truth_and_complete_cases_do_not():
    errors = []
    for seed in range(25):
        seen, whole = (
            build_board(censored({"a": 0.8}, 800, leaving, 6 if seed % 2 else None, seed))
            for leaving in (0.032, 0)
        )
        labels, risk = seen.predictions.labels, whole.predictions.labels.mean()
        own = {
            "risk": seen.predictions.shares(2)[1] - risk,
            "complete": labels[labels >= 0].mean() - risk,
            "censored": (labels < 0).mean(),
        }
        errors.append(dict((seen.means - whole.means).loc["a"]) | own)
    errors = pd.DataFrame(errors)
    z = errors.mean() / errors.sem()
    assert errors.censored.mean() == pytest.approx(0.4, abs=0.02)
    assert (z[["roc_auc", "brier", "c_index", "log_loss", "risk"]].abs() < 3).all()
    assert z["complete"] > 10 and errors.complete.mean() > 0.05


def test_without_censoring_every_number_is_the_unweighted_one():
    results = censored(patients=100, leaving=0)

    def board(change):
        folds = results.predictions.folds
        parts = {(f.repeat, f.number): (change(f.validation), change(f.test)) for f in folds}
        return build_board(replace(results, predictions=Predictions.of(["cox", "lr"], parts)))

    plain = board(lambda part: Part(part.ids, part.labels, part.proba))
    ones = board(lambda part: replace(part, censoring=np.ones(len(part.ids))))
    assert ones.metrics == (*plain.metrics, "c_index")
    for name in ("scores", "leaderboard"):
        expected = getattr(plain, name)
        pd.testing.assert_frame_equal(getattr(ones, name)[list(expected)], expected)
    for name in ("comparisons", "second_views"):
        found = getattr(ones, name).query("metric != 'c_index'").reset_index(drop=True)
        pd.testing.assert_frame_equal(found, getattr(plain, name))
    pd.testing.assert_frame_equal(classes.per_class(ones), classes.per_class(plain))
    curves = [classes.calibration(own.predictions, "lr", 1) for own in (ones, plain)]
    np.testing.assert_allclose(*curves)


def test_predictions_csv_gives_the_scores_with_scikit_learns_weights():
    board = build_board(censored())
    table = board.predictions.table(board.run.classes).query("method == 'lr' and role == 'test'")
    assert ((table.label == "censored") == (table.weight == 0)).all()
    slow = {
        "roc_auc": sk.roc_auc_score,
        "pr_auc": sk.average_precision_score,
        "brier": sk.brier_score_loss,
        "log_loss": sk.log_loss,
        "macro_f1": lambda y, p, **w: sk.f1_score(y, p >= 0.5, average="macro", **w),
    }
    for metric, score in slow.items():
        folds = [
            score(own.label == "converter", own.p_converter, sample_weight=own.weight)
            for _, own in table.groupby("fold")
        ]
        assert board.means.loc["lr", metric] == pytest.approx(np.mean(folds))
    roc, _ = classes.ranking_curves(board.predictions, "lr", 1)
    assert sk.auc(*roc) == pytest.approx(board.means.loc["lr", "roc_auc"], abs=0.006)
    truth, called = table.label == "converter", table.p_converter >= 0.5
    expected = sk.confusion_matrix(truth, called, sample_weight=table.weight)
    np.testing.assert_allclose(classes.confusion(board.predictions, "lr"), expected)


@pytest.mark.parametrize("block", [1, 4, 250])
def test_unos_c_equals_a_loop_over_pairs_with_ties_in_time_and_risk(monkeypatch, block):
    monkeypatch.setattr(metrics, "_PAIR_BLOCK", block)
    predictions = censored(patients=80, step=6).predictions
    seen = predictions.follow_up
    risks = np.array([predictions.pooled(name)[0, :, 1].round(1) for name in ("lr", "cox")])
    counts, credits, weights = np.random.default_rng(0).integers(0, 3, (80, 2)), [], []
    for i, j in np.ndindex(80, 80):
        outlasts = (seen.time[j], not seen.event[j]) > (seen.time[i], False)
        if seen.event[i] and seen.time[i] <= 36 and outlasts:
            credits.append((risks[:, i] > risks[:, j]) + (risks[:, i] == risks[:, j]) / 2)
            weights.append(counts[i] * counts[j] / seen.still_followed(seen.time[i]) ** 2)
    expected = np.transpose(credits) @ weights / np.sum(weights, axis=0)
    found = concordance(risks, seen, predictions.weights, counts * 1.0)
    assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("metric", ["roc_auc", "brier", "sens_at_90spe", "c_index"])
def test_the_test_of_one_metric_is_that_of_all(metric):
    board = build_board(censored(patients=100))
    alone, among_all = (
        test.noise(metric, A_MINUS_B) for test in (board.test_of(metric), board.tests[0].test)
    )
    assert alone.shared == pytest.approx(among_all.shared, abs=1e-12)
    assert alone.error == pytest.approx(among_all.error, abs=1e-12)


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans(), st.integers(0, 4)), min_size=1))
def test_a_weight_acts_on_the_threshold_like_that_many_patients(rows):
    scores, positive, weights = map(np.array, zip(*rows, strict=True))
    repeated = pick_threshold(scores.repeat(weights), positive.repeat(weights))
    assert pick_threshold(scores, positive, weights / 3) == repeated


def test_the_three_patient_level_errors_agree_on_a_censored_cohort():
    board = build_board(censored(patients=600))
    tests = {procedure.name: procedure.test for procedure in board.tests}
    jackknife = np.linalg.norm(board.tests[0].test.noise("roc_auc", A_MINUS_B).shared) / 2**0.5
    for name in ("DeLong", "patient bootstrap"):
        assert tests[name].noise("roc_auc", A_MINUS_B).error == pytest.approx(jackknife, 0.12)
    assert board.comparisons.set_index("metric").verdict["c_index"] == "worse"


def test_the_deciding_test_keeps_its_level_with_estimated_weights():
    rates = pd.DataFrame(by_design.rates(CENSORING[0], range(25), 1)).groupby("metric")
    assert (rates["interval misses"].mean() < 0.05).all() and rates.ngroups == 3
