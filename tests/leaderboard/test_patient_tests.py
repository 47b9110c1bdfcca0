import numpy as np
import pandas as pd
import pytest

from benchmarks.report import scikit_learn_loop
from leaderboard.predictions import FoldPredictions, Part, Predictions
from leaderboard.statistics.bootstrap import bootstrap, resamples
from leaderboard.statistics.delong import delong
from leaderboard.statistics.paired import judge
from protocols.metrics import score
from tests.leaderboard.made_up import in_folds, made_up

A_MINUS_B = np.array([[1.0, -1]])


def one_fold(labels, *scores):
    everyone = np.arange(len(labels))
    part = Part(everyone, labels, np.stack([-np.array(scores), np.array(scores)], axis=2))
    return Predictions(
        list("abc"[: len(scores)]), everyone, labels, [FoldPredictions(0, 0, part, part, everyone)]
    )


def error_of(test):
    return test.noise("roc_auc", A_MINUS_B).error


def delong_result(labels, first, second):
    predictions = one_fold(labels, first, second)
    with np.errstate(all="ignore"):
        aucs = [score(labels, p)["roc_auc"] for p in predictions.folds[0].test.proba / 1000]
    noise = delong(predictions).noise("roc_auc", A_MINUS_B)
    return pd.DataFrame(judge(-np.diff(aucs), noise)).assign(error=noise.error).iloc[0]


@pytest.fixture
def asah(shared_data):
    table = pd.read_csv(shared_data / "statistics" / "aSAH.csv")
    return table.assign(poor=(table["outcome"] == "Poor").astype(int))


@pytest.mark.parametrize(
    ("other", "z", "p"),
    [
        ("s100b", 2.20898359144091, 0.0271757822291882),
        ("ndka", 2.79777591868904, 0.00514557970691098),
    ],
)
def test_delong_reproduces_proc(asah, other, z, p):
    found = delong_result(asah["poor"].to_numpy(), asah["wfns"], asah[other])
    assert [found.difference / found.error, found.p] == pytest.approx([z, p], rel=1e-10)


def test_delong_reproduces_the_interval_of_proc(asah):
    found = delong_result(asah["poor"].to_numpy(), asah["ndka"], asah["ndka"] * 0)
    expected = [0.611957994579946, 0.501244999271703, 0.722670989888189]
    assert (found[["difference", "ci_low", "ci_high"]] + 0.5).tolist() == pytest.approx(expected)


def test_delong_of_identical_scores():
    scores = np.random.default_rng(0).random(20)
    found = delong_result(np.arange(20) % 2, scores, scores)
    assert (found.difference, found.p) == (0, 1)


@pytest.mark.parametrize("changes", [{}, {"repeats": 3}, {"external": True}])
def test_delong_and_the_bootstrap_agree_on_means_over_classes_and_folds(changes):
    predictions = made_up({"a": 1.2, "b": 0.6}, 450, **changes).predictions
    assert error_of(delong(predictions)) == pytest.approx(
        error_of(bootstrap(predictions, 1, 0)), 0.06
    )


@pytest.mark.parametrize("classes", [("a", "b"), ("a", "b", "c")])
def test_the_bootstrap_equals_a_loop_over_scikit_learn(classes):
    predictions = made_up({"a": 1.0, "b": 0.5}, 150, classes).predictions
    ours = bootstrap(predictions, 1, 7, draws=3).replicates
    for metric, expected in scikit_learn_loop(predictions, 7, 3).items():
        np.testing.assert_allclose(ours[metric], expected, rtol=1e-12)


def test_draws_keep_each_class_size_and_vary_like_a_multinomial():
    labels = np.repeat([0, 1], [40, 5])
    weights = np.hstack(list(resamples(labels, 0, 1100)))
    assert weights.shape == (45, 1100)
    assert (weights[:40].sum(axis=0) == 40).all() and (weights[40:].sum(axis=0) == 5).all()
    assert [weights[:40].var(), weights[40:].var()] == pytest.approx([39 / 40, 4 / 5], 0.05)


def test_folds_that_lose_a_class_do_not_spoil_the_draw():
    test = bootstrap(made_up({"a": 1.0, "b": 0.3}, 20, ("x", "y")).predictions, 1, 0, 250)
    assert np.isfinite(test.replicates["roc_auc"]).all()


def test_delong_and_the_bootstrap_agree_on_folds_of_unequal_size():
    predictions = in_folds(made_up({"a": 1.2, "b": 0.6}, 900).predictions, [60, 150, 300, 540])
    assert error_of(delong(predictions)) == pytest.approx(
        error_of(bootstrap(predictions, 1, 0)), 0.08
    )
