"""The site as the unit of the deciding test, and scores of subsets."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from leaderboard.analyses.classes import calibration_lines
from leaderboard.analyses.subsets import is_followed, subset_test
from leaderboard.board import build_board
from leaderboard.statistics.influence import influences
from leaderboard.statistics.paired import score_interval
from protocols.protocol import load_protocol
from tests.leaderboard.censored import censored
from tests.leaderboard.made_up import in_folds, made_up

A_MINUS_B = np.array([[1.0, -1]])


def by_sites(sites, folds, patients=600, effect=0.3):
    """Sites of equal size. Each method is the better at every other site."""
    results = made_up({"a": 1, "b": 1}, patients, ("x", "y"))
    site = np.arange(patients) * sites // patients
    predictions = in_folds(results.predictions, np.arange(1, folds) * patients // folds)
    for fold in predictions.folds:
        truth, share = np.eye(2)[fold.test.labels], effect * (site[fold.patients, None] % 2)
        fold.test.proba[0] += share * (truth - fold.test.proba[0])
        fold.test.proba[1] += (effect - share) * (truth - fold.test.proba[1])
    protocol = load_protocol("adni5fold").model_copy(update={"split_by": "site", "folds": folds})
    changes = {
        "run": results.run.model_copy(update={"protocol": protocol}),
        "patients": results.patients.assign(site=[f"s{n}" for n in site])[::-1],
    }
    return build_board(replace(results, predictions=predictions, **changes)), site


def subset_score(board, members, method, metric):
    """The score, and the width of its interval."""
    scores, test = subset_test(board, members, [method], [metric])
    low, high = score_interval(metric, scores[metric], test.noise(metric, np.eye(1)))
    return scores[metric].item(), (high - low).item()


def site_differences(board, site):
    labels = board.predictions.labels
    a, b = ((board.predictions.pooled(m)[0, :, 1] - labels) ** 2 for m in "ab")
    return np.bincount(site, a - b) / np.bincount(site)


@pytest.mark.parametrize(("sites", "folds", "tolerance"), [(3, 3, 1e-6), (30, 5, 0.1)])
def test_the_variance_is_that_of_the_sites_means(sites, folds, tolerance):
    board, site = by_sites(sites, folds)
    noise = board.tests[0].test.noise("brier", A_MINUS_B)
    expected = stats.sem(site_differences(board, site))
    assert noise.error == pytest.approx(2**0.5 * expected, tolerance)
    assert noise.degrees == pytest.approx(sites - 1)
    assert set(board.comparisons.test) == {"site-level t"}
    assert f"over the {sites} sites" in board.tests[0].description


def test_sites_that_agree_by_luck_give_no_less_than_the_patients_variance():
    board, _ = by_sites(3, 3, effect=0)
    patients = influences(board.predictions, 1)
    for metric in board.metrics:
        found, least = (t.noise(metric, np.eye(2)) for t in (board.tests[0].test, patients))
        assert (found.variance >= least.variance).all() and (found.degrees <= 2 + 1e-9).all()


def test_subsets_and_calibration_follow_the_sites():
    board, site = by_sites(4, 4)
    plain = replace(
        board, run=board.run.model_copy(update={"protocol": load_protocol("adni5fold")})
    )

    def widths(own, members):
        line = calibration_lines(own).iloc[0]
        return np.array([subset_score(own, members, "a", "brier")[1], line.iloc[3] - line.iloc[2]])

    assert (widths(board, site >= 0) > 1.5 * widths(plain, site >= 0)).all()
    assert widths(board, site == 0)[0] == widths(plain, site == 0)[0]


def test_a_subset_is_scored_with_its_own_censoring_weights():
    board = build_board(censored(patients=600))
    members = np.arange(600) % 3 == 0
    seen, risk = (
        board.predictions.follow_up.take(members),
        board.predictions.pooled("lr")[0, members, 1],
    )
    score, width = subset_score(board, members, "lr", "roc_auc")
    assert score == pytest.approx(
        roc_auc_score(seen.labels == 1, risk, sample_weight=seen.weights())
    )
    counts = np.random.default_rng(0).poisson(size=(150, 200)) * seen.weights()
    spread = np.std([roc_auc_score(seen.labels == 1, risk, sample_weight=own) for own in counts])
    assert width == pytest.approx(2 * 1.96 * 2**0.5 * spread, 0.2)


@pytest.mark.parametrize("metric", ["roc_auc", "c_index"])
def test_a_subset_without_converters_has_no_ranking_score(metric):
    board = build_board(censored(patients=100))
    scores, _ = subset_test(board, board.predictions.labels == 0, ["lr", "cox"], [metric])
    assert np.isnan(scores[metric]).all()


@pytest.mark.parametrize(("followed", "is_scored"), [(4, False), (40, True)])
def test_a_subset_is_not_scored_if_a_few_followed_stand_for_the_rest(followed, is_scored):
    board = build_board(censored(patients=300))
    labels = board.predictions.labels
    members = (labels != 0) | (np.cumsum(labels == 0) <= followed)
    assert is_followed(board, members) == is_scored
