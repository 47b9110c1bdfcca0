"""What methods read, and how they meet a cohort that lacks some of it."""

from dataclasses import replace

import numpy as np
import pytest

from methods.conformance.follow_up import with_follow_up
from methods.contract import Context
from methods.estimator import GridVector, HistoryVector
from methods.neural.method import NeuralMethod
from methods.planted import EVERYWHERE, planted, split
from methods.registry import built_in
from protocols.metrics import score
from protocols.reads import Reads
from tests.methods.apart import apart

DATA = planted(EVERYWHERE, patients=40)
SCALES, STATIC, BOTH = ("memory", "errors", "speed"), ("age", "sex"), ("mri", "pet")


def only(kind, data=DATA):
    patients = data.patients
    scales = patients.scales.select(SCALES if kind == "scales" else ())
    static = patients.static.select(["age"] if kind == "static" else ())
    streams = {"mri": patients.mri} if kind == "mri" else {}
    return replace(data, patients=replace(patients, scales=scales, static=static, streams=streams))


def with_measures(reads):
    return replace(reads, measures=tuple(f"{s}_{end}" for s in reads.streams for end in "ab"))


@pytest.mark.parametrize(
    ("name", "settings", "expected"),
    [
        ("prior", {}, Reads()),
        ("xgb", {}, Reads(SCALES, STATIC, (), True)),
        ("mlp", {}, Reads(SCALES, STATIC, (), True)),
        ("history_tabm", {}, Reads(SCALES, STATIC, BOTH, True)),
        ("schedule_only", {}, Reads(schedule=True, blanks=BOTH)),
        ("blanks_only", {}, Reads(blanks=SCALES + STATIC + BOTH)),
        ("at_attn", {}, Reads(SCALES, STATIC, ("mri",), True)),
        ("at_attn_no_static", {}, Reads(SCALES, (), ("mri",), True)),
        ("at_attn_clinical_only", {}, Reads(SCALES, STATIC, (), True)),
        ("image_only", {"static": True, "change_and_time": False}, Reads((), STATIC, ("mri",))),
        ("cascade_net", {}, Reads((), (), BOTH, True)),
        ("cascade_net", {"clinical": True}, Reads(SCALES, STATIC, BOTH, True)),
        ("cascade_no_alignment", {}, Reads((), (), BOTH)),
    ],
)
def test_a_method_states_what_it_reads(name, settings, expected):
    method = built_in()[name]
    assert method.reads(DATA.patients, method.defaults | settings) == with_measures(expected)


def test_a_users_network_reads_its_streams_unless_a_hook_could_pass_on_more():
    mine = type("Mine", (NeuralMethod,), {"streams": ("pet",)})
    assert mine.reads(DATA.patients, {}) == with_measures(Reads(SCALES, STATIC, ("pet",), True))
    assert mine.reads(only("static").patients, {}) == Reads(static=("age",), schedule=True)
    hooked = type("Hooked", (mine,), {"features": lambda self, patients: None})
    assert hooked.reads(DATA.patients, {}).streams == BOTH
    with_scans = type("WithScans", (built_in()["mlp"],), {"streams": ("mri",)})
    assert "mri" in with_scans.reads(DATA.patients, {}).streams


def outcomes(kind, torch):
    data, found = only(kind), {}
    for name, method in built_in().items():
        if method.uses_torch == torch and not method.lacks(data.patients):
            small = {"max_epochs": 1, "n_estimators": 3, "max_rounds": 3}
            settings = {k: small.get(k, v) for k, v in method.preset("quick").items()}
            given = with_follow_up(data, censored=0.25) if method.survival is True else data
            (model := method(settings, Context())).fit(*split(given)[:2])
            found[name] = np.allclose(model.predict_proba(data.patients).sum(axis=1), 1)
    return found


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "groups", "skipped"),
    [
        ("scales", {"tabular", "history", "controls"}, {"static_only"}),
        ("static", {"tabular", "history", "controls"}, {"mixed_effects"}),
        (
            "mri",
            {"history", "cascade", "controls"},
            {"cascade_net_clinical", "static_only", "last_visit", "mixed_effects"},
        ),
    ],
)
def test_on_one_kind_of_input_every_method_works_or_is_skipped(kind, groups, skipped):
    found = outcomes(kind, torch=True) | apart(outcomes, kind, False)
    assert all(found.values())
    assert {name for name, m in built_in().items() if m.group in groups} - found.keys() == skipped


def test_an_age_only_model_learns_and_a_model_with_nothing_to_read_is_skipped():
    lr = built_in()["lr"]
    train, validation, test = split(only("static", planted(["static"], missing=0)))
    (model := lr(lr.defaults, Context())).fit(train, validation)
    assert score(test.labels, model.predict_proba(test.patients))["roc_auc"] > 0.9
    assert (
        lr.lacks(only("mri").patients) == "needs scales or static columns, which the cohort lacks"
    )


def test_the_unimputed_grid_is_blank_exactly_where_nothing_was_measured():
    patients = planted(patients=60, missing=0.3).patients
    vector = GridVector.fit(patients)
    rows, filled = vector(patients, impute=False), vector(patients)
    expected = np.ones((60, 5, 5), bool)  # slots; then three scales, time and presence
    expected[..., 4] = expected[patients.owner, patients.slots, 3] = False
    expected[patients.owner, patients.slots, :3] = np.isnan(patients.scales.values)
    expected = np.hstack([expected.reshape(60, -1), np.isnan(patients.static.values)[:, [0, 1, 1]]])
    np.testing.assert_array_equal(np.isnan(rows), expected)
    np.testing.assert_array_equal(rows[~expected], filled[~expected])


def test_the_unimputed_summary_is_blank_for_an_input_that_a_patient_never_had():
    patients = planted(patients=60, missing=0.5, streams=()).patients
    rows = HistoryVector.fit(patients)(patients, impute=False)
    never = patients.count(~np.isnan(patients.scales.values[:, 0])) == 0
    assert never.any() and (np.isnan(rows[:, 0]) == never).all()
    assert not np.isnan(rows).all(axis=0).any()
