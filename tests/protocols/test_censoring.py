from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from statsmodels.duration.survfunc import SurvfuncRight

from bench.datasets.read import read_dataset
from methods.planted import planted
from protocols.censoring import CENSORED, FollowUp
from protocols.errors import InputError
from protocols.folds import make_folds
from protocols.protocol import Conversion, Protocol, load_protocol
from protocols.task import make_task
from tests.protocols.cohorts import cohort, visit


def follow_up(seed, size=60):
    """Yearly visits, so that events and censoring often tie, at the horizon too."""
    rng = np.random.default_rng(seed)
    onset, last = rng.integers(2, 9, (2, size)) * 12.0
    return FollowUp(np.minimum(onset, last), onset <= last, landmark=12, horizon=48)


@given(st.integers(0, 10_000))
def test_the_weighted_share_of_converters_is_the_kaplan_meier_risk(seed):
    found = follow_up(seed)
    oracle = SurvfuncRight(found.time, found.event)
    expected = 1 - oracle.surv_prob[oracle.surv_times <= 48][-1]
    weights = found.weights()
    assert found.risk(48) == pytest.approx(expected)
    assert weights.sum() == pytest.approx(60)
    assert weights[found.labels == 1].sum() / 60 == pytest.approx(expected)
    assert not weights[found.labels == CENSORED].any()


def test_times_follow_visit_codes_and_the_first_diagnosis():
    histories = {
        "converts": [visit(0, "MCI"), visit(24, "DEM", real=25), visit(36, "MCI")],
        "late": [visit(0, "MCI"), visit(24, "MCI"), visit(48, "DEM")],
        "leaves": [visit(0, "MCI"), visit(24, "MCI"), visit(36)],
        "never_back": [visit(0, "MCI"), visit(12, "MCI", real=14)],
        "stable": [visit(0, "MCI"), visit(36, "MCI", real=35)],
    }
    rule = Conversion(baseline="MCI", landmark=12, horizon=36, censored="weight")
    data = make_task(cohort(**histories), Protocol(name="own", conversion=rule)).data
    assert data.patients.ids.tolist() == ["converts", "late", "leaves", "stable"]
    assert data.follow_up.time.tolist() == [24, 48, 24, 36]
    assert data.labels.tolist() == [1, 0, CENSORED, 0]
    assert data.weights.tolist() == pytest.approx([1, 1.5, 0, 1.5])


def test_test_patients_have_no_say_in_the_training_weights():
    times = follow_up(0, 200)
    data = replace(planted(), labels=times.labels, follow_up=times, weights=times.weights())
    fold = make_folds(data, seed=0)[0]
    time = times.time.copy()
    time[fold.test] = 24
    changed = replace(times, time=time)
    other = replace(data, labels=changed.labels, follow_up=changed, weights=changed.weights())
    for one, two in zip(fold.split(data)[:2], fold.split(other)[:2], strict=True):
        assert one.weights.tolist() == two.weights.tolist()
    assert fold.development(data).weights.sum() == pytest.approx(160)


def test_a_horizon_that_few_reach_is_refused_but_no_censoring_needs_no_weights():
    replace(follow_up(0, 200), horizon=60).check_horizon()
    with pytest.raises(InputError, match=r"earlier conversion\.horizon"):
        replace(follow_up(0, 200), horizon=96).check_horizon()
    assert replace(follow_up(0), event=np.ones(60, bool)).weights() is None


def test_sampling_by_class_takes_complete_cases(tmp_path):
    (file := tmp_path / "own.toml").write_text('extends = "conversion5fold"\nbalance = true')
    assert load_protocol(file).conversion.censored == "drop"
    file.write_text(file.read_text() + '\n[conversion]\ncensored = "weight"')
    with pytest.raises(InputError, match="sampling by class"):
        load_protocol(file)


def test_keeping_early_converters_takes_complete_cases(tmp_path):
    text = 'extends = "conversion5fold"\n[conversion]\nkeep_early_converters = true'
    (file := tmp_path / "own.toml").write_text(text)
    assert load_protocol(file).conversion.censored == "drop"
    file.write_text(text + '\ncensored = "weight"')
    with pytest.raises(InputError, match="keep_early_converters needs"):
        load_protocol(file)


def test_paquid_gives_scikit_survivals_figures(shared_data):
    rule = Conversion(baseline="ND", landmark=36, horizon=144, censored="weight")
    paquid = read_dataset(shared_data / "paquid" / "paquid.rda").cohort
    data = make_task(paquid, Protocol(name="own", conversion=rule)).data
    assert (len(data), *data.class_counts) == (350, 147, 59)
    assert data.follow_up.risk(144) == pytest.approx(0.2361, abs=5e-5)
    known = data.uncensored()
    age = known.patients.static.select(["age_init"]).values[:, 0]
    auc = roc_auc_score(known.labels, age, sample_weight=known.weights)
    assert auc == pytest.approx(0.8149, abs=5e-5)
