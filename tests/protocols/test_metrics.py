import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from protocols.metrics import pick_threshold, score, score_fold


@given(st.integers(0, 10_000), st.sampled_from([2, 3, 4]), st.sampled_from([4, 1000]))
def test_metrics_equal_scikit_learns(seed, classes, distinct_values):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(classes), rng.integers(classes, size=40)])
    proba = rng.integers(1, distinct_values, (len(labels), classes)).astype(float)
    proba /= proba.sum(axis=1, keepdims=True)
    truth = np.eye(classes)[labels]
    called = proba.argmax(axis=1)
    expected = {}
    if classes == 2:
        truth, ranked, called = labels, proba[:, 1], (proba[:, 1] >= 0.5).astype(int)
        expected["specificity"], expected["sensitivity"] = sk.recall_score(
            labels, called, average=None
        )
    else:
        ranked = proba
    expected |= {
        "accuracy": sk.accuracy_score(labels, called),
        "macro_f1": sk.f1_score(labels, called, average="macro"),
        "balanced_accuracy": sk.balanced_accuracy_score(labels, called),
        "roc_auc": sk.roc_auc_score(truth, ranked),
        "pr_auc": sk.average_precision_score(truth, ranked),
        "log_loss": sk.log_loss(labels, proba),
        "brier": sk.brier_score_loss(labels, ranked),
    }
    found = score(labels, proba)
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
    def two_class(scores):
        return np.column_stack([1 - np.array(scores), scores])

    validation = two_class([0.1] * 9 + [0.4, 0.8])
    test = two_class([0.2, 0.4, 0.5, 0.6, 0.3, 0.4, 0.9])
    found = score_fold(np.array([0] * 10 + [1]), validation, np.array([0] * 4 + [1] * 3), test, 1)
    assert (found["threshold"], found["achieved_spe"]) == (0.4, 0.25)
    assert found["sens_at_90spe"] == pytest.approx(2 / 3)
