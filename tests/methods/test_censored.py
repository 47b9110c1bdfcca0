"""Methods on a cohort whose uncensored truth is known, with 40% censored at random."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.datasets.simulation import simulate, simulated_dataset
from bench.run.fitting import learns_from
from bench.run.plan import make_plan
from bench.run.rows import requested_rows
from bench.store.folder import RunFolder
from bench.study import read_study
from methods.contract import Context, Method
from methods.families.survival.cox import baseline_hazard, ridge_coefficients
from methods.planted import planted, split
from methods.registry import built_in
from methods.steps import Intervals
from methods.weighting import fit_weighted, resample
from methods.wrap import from_estimator
from protocols.censoring import CENSORED, FollowUp
from protocols.protocol import load_protocol
from protocols.task import make_task
from tests.methods.apart import apart

HORIZON = 60
USERS = {
    "neighbours": KNeighborsClassifier(25),
    "pipeline": make_pipeline(StandardScaler(), KNeighborsClassifier(25)),
}


@cache
def cohort(patients=3000):
    """Proportional hazards in one scale, seen at yearly visits. Also each patient's true risk."""
    data, rng = (
        planted((), patients=patients, shape="one-visit", streams=(), missing=0),
        np.random.default_rng(0),
    )
    hazard = np.exp(data.patients.scales.values[:, 2]) / 150
    onset = 12 * np.ceil(rng.exponential(1 / hazard) / 12)
    last = 12 * np.ceil(rng.exponential(66, patients) / 12)
    follow_up = FollowUp(np.minimum(onset, last), onset <= last, 0, HORIZON)
    data = replace(data, labels=follow_up.labels, follow_up=follow_up, weights=follow_up.weights())
    return data, 1 - np.exp(-HORIZON * hazard)


def bias(name, complete_cases=False):
    """The mean predicted risk minus the true one, and the correlation of the two."""
    data, truth = cohort()
    if complete_cases:
        data = replace(data.uncensored(), follow_up=None, weights=None)
    method = from_estimator(USERS[name]) if name in USERS else built_in()[name]
    model = method(method.preset("quick"), Context())
    model.fit(*learns_from(model, *split(data)[:2]))
    risk = model.predict_proba(cohort()[0].patients)[:, 1]
    return risk.mean() - truth.mean(), np.corrcoef(risk, truth)[0, 1] if np.ptp(risk) else 1


def test_complete_cases_overstate_the_risk():
    assert np.mean(cohort()[0].labels == CENSORED) == pytest.approx(0.4, abs=0.02)
    for name in ("prior", "last_visit", "neighbours"):
        assert bias(name, complete_cases=True)[0] > 0.08


CLASSIFIERS = ("prior", "last_visit", "best_single_input", "svm", "rf", "xgb", "lgbm", *USERS)


@pytest.mark.parametrize(
    "name", [*CLASSIFIERS, "cox", "hazard_lgbm", "hazard_mlp", "history_ensemble"]
)
def test_the_mean_risk_is_the_true_one(name):
    gap, agreement = bias(name) if name == "hazard_mlp" else apart(bias, name)
    assert gap == pytest.approx(0, abs=0.035)
    assert agreement > (0.8 if name in CLASSIFIERS else 0.95)


class Plain(Method):
    fit = predict_proba = save = load = None


@pytest.mark.parametrize(
    ("protocol", "ignoring", "skipped"),
    [("conversion5fold", ["Plain"], []), ("adni5fold", [], ["cox"])],
)
def test_the_plan_marks_who_ignores_weights_and_skips_who_needs_follow_up(
    protocol, ignoring, skipped, tmp_path
):
    study = read_study({}, methods=[Plain, "prior", "lr", "mlp", "cox", "history_ensemble"])
    task = make_task(simulated_dataset(simulate("conversion", 200)).cohort, load_protocol(protocol))
    plan = make_plan(requested_rows(study), study, task, "", RunFolder(tmp_path))
    assert [name for name, row in plan.rows.items() if "censoring_weights" in row.facts] == ignoring
    assert list(plan.skipped) == skipped


def test_cox_recovers_a_known_model_through_heavy_ties():
    data, _ = cohort(20_000)
    rows = data.patients.scales.values[:, 2:]
    coefficients = ridge_coefficients(rows, data.follow_up, variance=100)
    assert coefficients == pytest.approx([1], abs=0.04)
    baseline = baseline_hazard(np.exp(rows @ coefficients), data.follow_up)
    assert baseline == pytest.approx(HORIZON / 150, rel=0.04)


@given(st.integers(0, 10_000), st.integers(0, 8), st.sampled_from([0, -1]))
def test_the_intervals_hazards_multiply_to_kaplan_meier(seed, cuts, digits):
    onset, last = np.random.default_rng(seed).uniform(10, 100, (2, 80)).round(digits)
    follow_up = FollowUp(np.minimum(onset, last), onset <= last, 0, 50)
    intervals = Intervals.fit(follow_up, cuts)
    steps = intervals.steps(follow_up)
    passing = np.average(steps.passed, axis=0, weights=steps.weights)
    assert intervals.probabilities(passing[None])[0, 1] == pytest.approx(follow_up.risk(50))


@given(st.lists(st.floats(0.3, 10), min_size=1, max_size=30), st.integers(0, 100))
def test_resampling_keeps_everyone_in_proportion(weights, seed):
    counts = np.bincount(resample(weights := np.array(weights), seed))
    assert counts.min() >= 1
    assert counts == pytest.approx(weights / weights.min(), abs=1)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(make_pipeline(model)),
        lambda model: GridSearchCV(model, {"C": [1.0]}, cv=2),
        lambda model: VotingClassifier([("one", model)], voting="soft"),
    ],
)
def test_weights_reach_the_classifier_inside_another(wrap):
    rng = np.random.default_rng(0)
    rows, labels, weights = rng.normal(size=(50, 2)), np.arange(50) % 2, rng.uniform(1, 3, 50)
    found = fit_weighted(wrap(LogisticRegression()), rows, labels, weights, seed=0)
    expected = LogisticRegression().fit(rows, labels, weights)
    np.testing.assert_allclose(found.predict_proba(rows), expected.predict_proba(rows))
