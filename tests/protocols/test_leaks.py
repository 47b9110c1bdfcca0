from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.datasets.read import read_dataset
from methods.planted import planted
from protocols.duplicates import chance_matches, refuse_duplicates, seen_before
from protocols.errors import InputError
from protocols.giveaways import refuse_giveaways
from protocols.patients import Patients
from protocols.protocol import load_protocol
from protocols.streams import Columns
from protocols.task import make_task


def renamed(patients):
    return replace(patients, ids=np.array([f"id{n:05}" for n in range(len(patients))]))


def people(static, scales, visits=1):
    size = len(static)
    return Patients(
        ids=np.arange(size).astype(str),
        counts=np.full(size, visits),
        months=np.tile(12.0 * np.arange(visits), size),
        slots=np.tile(np.arange(visits), size),
        scales=Columns(tuple(f"scale{n}" for n in range(scales.shape[1])), scales * 1.0),
        static=Columns(tuple(f"static{n}" for n in range(static.shape[1])), static * 1.0),
    )


def clinic(size, seed=0, visits=3):
    """Whole numbers only: age and schooling, and two scales."""
    rng = np.random.default_rng(seed)
    static = np.column_stack([rng.integers(60, 90, size), rng.integers(6, 20, size)])
    return people(static, rng.normal([24, 40], [3, 9], (size * visits, 2)).round(), visits)


@pytest.mark.parametrize(
    ("patients", "copies"),
    [(clinic(200), 200), (clinic(200), 5), (clinic(200, visits=1), 200), (planted().patients, 1)],
)
def test_copies_under_other_ids_are_refused_by_name(patients, copies):
    refuse_duplicates(patients)
    doubled = renamed(patients.take(np.r_[: len(patients), :copies]))
    with pytest.raises(InputError, match=r"id00\d+ = id002"):
        refuse_duplicates(doubled)


@given(st.integers(0, 999), st.sampled_from([60, 600, 2000]), st.integers(1, 8), st.integers(1, 5))
def test_chance_matches_in_coarse_and_correlated_columns_pass(seed, size, columns, visits):
    rng = np.random.default_rng(seed)
    age, stage = rng.integers(60, 90, size), rng.normal(size=size).repeat(visits)
    scales = (stage[:, None] * 3 + rng.normal(0, 0.2, (len(stage), columns))).round().clip(-4, 4)
    cohort = people(np.column_stack([age, 2020 - age, age * 12]), scales, visits)
    refuse_duplicates(cohort)
    one, other = cohort.take(np.arange(size // 2)), cohort.take(np.arange(size // 2, size))
    assert seen_before(other, chance_matches(one), len(one)) == []


def test_a_copy_with_other_demographics_and_dates_is_recognised():
    patients = clinic(200)
    static = replace(patients.static, values=patients.static.values + 0.5)
    copy = replace(patients, static=static, months=patients.months * 1.01)
    assert len(seen_before(copy, chance_matches(patients), 200)) > 150


def test_training_patients_are_recognised_under_new_ids_and_with_longer_follow_up():
    later = planted().patients
    trained = later.keep_visits(later.order < 2)
    known = chance_matches(trained)
    assert len(seen_before(renamed(trained), known, 200)) > 190
    assert len(seen_before(renamed(later), known, 200)) > 150
    assert seen_before(renamed(planted(seed=1).patients), known, 200) == []


def with_column(data, field, values):
    table = getattr(data.patients, field)
    wider = replace(
        table, names=(*table.names, "leak"), values=np.column_stack([table.values, values])
    )
    return replace(data, patients=replace(data.patients, **{field: wider}))


DATA = planted(patients=150, classes=3, strength=1)
LABELS, OWNER, NOISE = DATA.labels, DATA.patients.owner, np.random.default_rng(0).random(150)


@pytest.mark.parametrize(
    ("field", "values", "cause"),
    [
        ("scales", LABELS[OWNER] * 10.0, "values that single out"),
        ("scales", np.array([7.0, 2, 5])[LABELS][OWNER], "values that single out"),
        ("scales", np.where(NOISE < 0.3, np.nan, LABELS + NOISE / 2)[OWNER], "values that single"),
        ("scales", np.where(LABELS == 2, np.nan, NOISE)[OWNER], "is blank for 50 of 50"),
        ("static", LABELS + 3 * (NOISE * 5).round(), "values that single out"),
        ("static", np.where((LABELS == 2) & (NOISE < 0.7), 70 + NOISE, np.nan), "is filled in"),
        ("static", np.where(LABELS == 2, 70 + NOISE, np.nan), "is filled in for 50 of 50"),
        ("static", np.where((LABELS == 2) | (NOISE < 0.3), 70 + NOISE, np.nan), "is filled in"),
    ],
)
def test_a_column_that_gives_the_label_away_is_refused_unless_allowed(field, values, cause):
    leaky = with_column(DATA, field, values)
    with pytest.raises(InputError, match=rf'leak .*{cause}.*allow_leakage = \["leak"\]'):
        refuse_giveaways(leaky)
    (note,) = refuse_giveaways(leaky, ["leak"])
    assert cause in note


def test_strong_inputs_skipped_tests_and_luck_in_a_tiny_cohort_pass():
    skipped = np.where((LABELS == 2) & (NOISE < 0.8), np.nan, NOISE)[OWNER]
    assert refuse_giveaways(with_column(DATA, "scales", skipped)) == []
    assert refuse_giveaways(planted(strength=3)) == []
    tiny = planted(patients=10, signal=())
    assert refuse_giveaways(with_column(tiny, "static", tiny.labels + NOISE[:10] / 2)) == []


@pytest.mark.parametrize(
    ("data", "protocol"),
    [
        ("paquid/paquid.rda", "paquid5fold"),
        ("paquid/paquid.rda", "paquid-conversion"),
        ("cohorts/cav", "staging5fold"),
        ("cohorts/cav", "cohorts/cav/conversion.toml"),
        ("cohorts/dti", "staging5fold"),
        ("cohorts/paq1000", "cohorts/paq1000/conversion.toml"),
    ],
)
def test_real_cohorts_pass(shared_data, data, protocol):
    rules = load_protocol(shared_data / protocol if "." in protocol else protocol)
    task = make_task(read_dataset(shared_data / data).cohort, rules)
    refuse_duplicates(task.data.patients)
    assert refuse_giveaways(task.data) == []
