from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from methods.contract import Context
from methods.estimator import Examples
from methods.families.history import ordinal
from methods.families.history.beliefs import MAX_COLUMNS, beliefs
from methods.families.history.ensemble import EXPECTED_WEIGHTS, HistoryEnsemble, mixture_weights
from methods.families.history.ordinal import OrdinalModel, WeightPrior
from methods.planted import planted, split
from methods.steps import Steps, class_probabilities
from methods.vectors import HistoryVector
from protocols.metrics import score
from protocols.streams import Measures
from tests.methods.apart import apart


def flat(columns):
    return WeightPrior(np.ones(columns), [], firmness=5)


def ordinal_fit(rows, labels, classes, prior):
    return OrdinalModel.fit(rows, Steps.of_classes(labels, classes), prior)


def test_steps_multiply_into_class_probabilities():
    np.testing.assert_allclose(class_probabilities(np.array([[0.8, 0.25]])), [[0.2, 0.6, 0.2]])


def test_with_fixed_variances_two_classes_are_ridge_logistic_regression(monkeypatch):
    monkeypatch.setattr(ordinal._Variances, "update", lambda *_: None)
    monkeypatch.setattr(ordinal, "INTERCEPT_VARIANCE", 1e9)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(80, 5))
    labels = (rng.random(80) < expit(1 + rows[:, 0])).astype(int)
    ridge = LogisticRegression(C=ordinal.LOGIT_VARIANCE / 5, tol=1e-10).fit(rows, labels)
    model = ordinal_fit(rows, labels, 2, flat(5))
    np.testing.assert_allclose(
        class_probabilities(model(rows)), ridge.predict_proba(rows), atol=1e-6
    )


def test_the_weights_of_a_known_model_are_recovered_with_their_deviations():
    rng = np.random.default_rng(0)
    weights, intercepts = np.array([[1.5, 0, -1], [1.5, 0, 0], [1.5, 0, 1]]), np.array([2, 1, -1])
    rows = rng.normal(size=(20_000, 3))
    passes = rng.random((len(rows), 3)) < expit(rows @ weights.T + intercepts)
    model = ordinal_fit(rows, passes.cumprod(axis=1).sum(axis=1), 4, flat(3))
    np.testing.assert_allclose(model.weights, weights, atol=0.1)
    np.testing.assert_allclose(model.intercepts, intercepts, atol=0.1)


def test_a_prior_without_variance_leaves_a_column_out_and_the_steps_alike():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 3))
    labels = np.digitize(rows.sum(axis=1) + rng.normal(size=200), [-1, 1])
    masked = ordinal_fit(rows, labels, 3, WeightPrior(np.array([1, 0, 1]), [], 5, deviation=0))
    without = ordinal_fit(rows[:, ::2], labels, 3, replace(flat(2), deviation=0))
    np.testing.assert_allclose(masked(rows), without(rows[:, ::2]))
    np.testing.assert_allclose(*masked.weights)
    assert masked.intercepts[0] > masked.intercepts[1] + 0.5


def test_a_group_of_noise_is_shrunk_away():
    rng = np.random.default_rng(0)
    rows, noise = rng.normal(size=(300, 65)), np.arange(65) >= 5
    labels = (rng.random(300) < expit(rows[:, ~noise].sum(axis=1))).astype(int)
    grouped = WeightPrior(np.ones(65), [noise.astype(int)], firmness=1)
    stray = [
        np.linalg.norm(ordinal_fit(rows, labels, 2, prior).weights[:, noise])
        for prior in (grouped, flat(65))
    ]
    assert stray[0] < stray[1] / 2


def test_separable_classes_give_finite_and_right_answers():
    labels = np.arange(30) % 3
    rows = 5.0 * (labels[:, None] - 1) * np.ones(4)
    proba = class_probabilities(ordinal_fit(rows, labels, 3, flat(4))(rows))
    assert (proba[np.arange(30), labels] > 0.9).all()


def test_weights_move_with_the_number_of_validation_patients():
    only_trees_are_right = np.array([[0.0], [0.0], [0.0], [1.0]])
    for patients in (5, 2000):
        weights = mixture_weights(np.tile(only_trees_are_right, patients), firmness=20)
        expected = (20 * EXPECTED_WEIGHTS + [0, 0, 0, patients]) / (20 + patients)
        np.testing.assert_allclose(weights, expected, rtol=1e-6)


def test_columns_name_what_the_summary_holds():
    data = planted(["pet"], patients=400, later_only=True)
    vector = HistoryVector.fit(data.patients)
    strength = np.abs((data.labels - 0.5) @ vector(data.patients)) / 200
    told = {
        (c.source, c.statistic) for c, s in zip(vector.columns(), strength, strict=True) if s > 0.6
    }
    assert {source for source, _ in told} == {"pet"}
    assert {("pet", "last"), ("pet", "change")} <= told
    assert ("pet", "first") not in told


def test_of_hundreds_of_measures_the_telling_one_is_kept():
    data = planted(["mri"])
    mri = data.patients.mri
    values = np.random.default_rng(0).normal(size=(len(mri.values), 300))
    values[:, 123] = mri.values[:, 0]
    patients = data.patients.with_streams(mri=Measures(("",) * 300, values, mri.available))
    vector = HistoryVector.fit(patients)
    kept = beliefs(vector, Examples(vector(patients), data.labels), firmness=5).columns
    assert len(kept) == MAX_COLUMNS
    assert vector.columns().index(("mri", 123, "last")) in kept


def auc_and_weights(data):
    train, validation, test = split(data)
    model = HistoryEnsemble(HistoryEnsemble.defaults, Context())
    model.fit(train, validation)
    return score(test.labels, model.predict_proba(test.patients))["roc_auc"], model.weights


def test_an_interaction_that_no_line_can_follow_takes_the_weight_from_the_linear_member():
    data = planted((), patients=1500, shape="one-visit", streams=(), missing=0)
    memory, _, speed = data.patients.scales.values.T
    labels = ((memory > 30) ^ (speed > 0)).astype(int)
    auc, weights = apart(auc_and_weights, replace(data, labels=labels))
    assert auc > 0.95
    assert weights[0] == pytest.approx(0, abs=0.1)
