import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from leaderboard.predictions import FoldPredictions, Part
from protocols.metrics import halved_auc, pick_threshold, score, threshold_scores, weighted_scores


def drawn_once(scores):
    return {name: value.item() for name, value in scores.items()}


@given(
    st.integers(0, 10_000), st.sampled_from([2, 3, 4]), st.sampled_from([4, 1000]), st.booleans()
)
def test_metrics_equal_scikit_learns(seed, classes, distinct_values, weighted):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(classes), rng.integers(classes, size=40)])
    proba = rng.integers(1, distinct_values, (len(labels), classes)).astype(float)
    proba /= proba.sum(axis=1, keepdims=True)
    truth = np.eye(classes)[labels]
    called = proba.argmax(axis=1)
    weights = rng.exponential(0.3, len(labels)) if weighted else None
    expected, options = {}, {"sample_weight": weights}
    if classes == 2:
        truth, ranked, called = labels, proba[:, 1], (proba[:, 1] >= 0.5).astype(int)
        expected["specificity"], expected["sensitivity"] = sk.recall_score(
            labels, called, average=None, **options
        )
    else:
        ranked = proba
    expected |= {
        "accuracy": sk.accuracy_score(labels, called, **options),
        "macro_f1": sk.f1_score(labels, called, average="macro", **options),
        "balanced_accuracy": sk.balanced_accuracy_score(labels, called, **options),
        "roc_auc": sk.roc_auc_score(truth, ranked, **options),
        "pr_auc": sk.average_precision_score(truth, ranked, **options),
        "log_loss": sk.log_loss(labels, proba, **options),
        "brier": sk.brier_score_loss(labels, ranked, **options),
    }
    found = (
        drawn_once(weighted_scores(labels, proba, weights[:, None]))
        if weighted
        else score(labels, proba)
    )
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_calibration_error_by_hand():
    # Confidence 0.95 and right half the time; confidence 0.65 and always right.
    proba = np.array([[0.05, 0.95], [0.95, 0.05], [0.35, 0.65], [0.65, 0.35]])
    assert score(np.array([1, 1, 1, 0]), proba)["ece"] == pytest.approx((0.45 + 0.35) / 2)


@given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), min_size=1, max_size=60))
def test_the_threshold_is_the_lowest_with_specificity_90(cases):
    cases = [*cases, (3, False)]
    negatives = [value for value, positive in cases if not positive]
    expected = min(
        threshold
        for threshold in [value for value, _ in cases] + [np.inf]
        if 10 * sum(value < threshold for value in negatives) >= 9 * len(negatives)
    )
    scores, positive = map(np.array, zip(*cases, strict=True))
    assert pick_threshold(scores.astype(float), positive) == expected


def test_the_validation_threshold_is_applied_unchanged_to_the_test_patients():
    def part(labels, scores):
        proba = np.column_stack([1 - np.array(scores), scores])
        return Part(np.arange(len(labels)), np.array(labels), proba[None])

    validation = part([0] * 10 + [1], [0.1] * 9 + [0.4, 0.8])
    test = part([0] * 4 + [1] * 3, [0.2, 0.4, 0.5, 0.6, 0.3, 0.4, 0.9])
    fold = FoldPredictions(0, 0, validation, test, test.ids)
    found = drawn_once(fold.scores(1, np.ones((7, 1))))
    assert (fold.thresholds(1), found["achieved_spe"]) == ([0.4], 0.25)
    assert found["sens_at_90spe"] == pytest.approx(2 / 3)


@given(st.integers(2, 4), st.integers(3, 30), st.integers(0, 10**6))
def test_whole_weights_are_repeated_patients_even_with_ties_and_absent_classes(classes, size, seed):
    rng = np.random.default_rng(seed)
    labels, counts = rng.integers(classes, size=size), np.r_[1, rng.integers(3, size=size - 1)]
    proba = rng.multinomial(4, np.ones(classes) / classes, size) / 4

    def scores(rows, weights):
        at_threshold = threshold_scores(proba[rows, 1] >= 0.5, labels[rows] == 1, weights)
        return drawn_once(weighted_scores(labels[rows], proba[rows], weights) | at_threshold)

    expected = scores(np.repeat(np.arange(size), counts), np.ones((counts.sum(), 1)))
    assert scores(slice(None), counts[:, None] * 1.0) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_closed_form_of_a_halved_auc_equals_scikit_learn_on_each_halving(classes):
    """With ties, censored patients, and a unit that has nobody."""
    rng = np.random.default_rng(classes)
    labels, units = rng.integers(-1, classes, 90), rng.choice([0, 1, 2, 4, 5], 90)
    proba, weights = rng.dirichlet([1] * classes, 90).round(1), (1 + rng.random(90)) * (labels >= 0)

    def auc(own):
        ranked = [1] if classes == 2 else range(classes)
        each = [sk.roc_auc_score(labels == c, proba[:, c], sample_weight=own) for c in ranked]
        return np.mean(each)

    expected = [auc(weights * (1 - 0.5 * (units == unit))) for unit in range(7)]
    assert halved_auc(labels, proba, weights, units) == pytest.approx(expected, abs=1e-12)
    assert halved_auc(labels, np.eye(classes)[labels], weights, units)[-1] == 1
    assert np.isnan(halved_auc(labels * 0, proba, weights, units)).all()
