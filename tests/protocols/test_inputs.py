"""Which columns a protocol uses, and what a row sees when it does without some."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.datasets.simulation import simulate, simulated_dataset
from bench.store.fingerprints import data_fingerprint
from methods.planted import planted
from protocols.cohort import UNDIAGNOSED
from protocols.errors import InputError
from protocols.folds import make_folds
from protocols.protocol import load_protocol
from protocols.streams import Columns
from protocols.task import make_task

COHORT = replace(simulated_dataset(simulate("conversion", 150)).cohort, static_months=None)


def with_marker(cohort, seed):
    """A marker that is often blank, and alone attests some visits; and a static one."""
    rng, patients = np.random.default_rng(seed), cohort.patients
    marker = np.where(rng.random(len(patients.months)) < 0.5, np.nan, rng.random())
    scales = Columns(
        (*patients.scales.names, "ptau"), np.column_stack([patients.scales.values, marker])
    )
    static = replace(
        patients.static,
        names=("gene", *patients.static.names),
        values=np.column_stack([rng.random(len(patients)), patients.static.values]),
    )
    return replace(cohort, patients=replace(patients, scales=scales, static=static))


def test_a_built_in_protocol_uses_every_declared_column_and_a_selection_is_stated():
    cohort, protocol = with_marker(COHORT, 0), load_protocol("conversion5fold")
    inputs = make_task(cohort, protocol).data.patients
    assert (inputs.scales.names, inputs.static.names) == (
        (*protocol.scales, "ptau"),
        (*protocol.static, "gene"),
    )
    task = make_task(cohort, protocol.model_copy(update={"scales": protocol.scales[::-1]}))
    assert "ptau" not in task.data.patients.scales.names
    assert "leave out ptau" in " ".join(task.funnel.notes)


@given(st.integers(0, 99), st.sampled_from(["staging5fold", "adni5fold", "conversion5fold"]))
def test_a_withheld_input_leaves_no_trace_even_in_the_visits(seed, name):
    patients = COHORT.patients
    silent = (np.random.default_rng(seed).random(len(patients.months)) < 0.3) & (patients.order > 0)
    quiet = replace(
        patients,
        scales=replace(
            patients.scales, values=np.where(silent[:, None], np.nan, patients.scales.values)
        ),
        streams={
            n: replace(s, available=s.available & ~silent) for n, s in patients.streams.items()
        },
    )
    cohort = replace(
        COHORT, patients=quiet, diagnoses=np.where(silent, UNDIAGNOSED, COHORT.diagnoses)
    )
    never, task = (make_task(c, load_protocol(name)) for c in (cohort, with_marker(cohort, seed)))
    if name == "staging5fold":
        assert len(task.data.patients.months) > len(never.data.patients.months)
    assert data_fingerprint(task.without(["ptau", "gene"])) == data_fingerprint(never.data)


def test_withheld_measures_take_their_scan_times_with_them():
    patients = planted(missing=0.5).patients
    assert list(patients.without(["mri_a", "mri_b"]).streams) == ["pet"]
    assert list(patients.without(["pet"]).streams) == ["mri"]
    left = patients.without(["mri_a"]).mri
    assert left.available.tolist() == (~np.isnan(patients.mri.values[:, 1])).tolist()


def test_required_inputs_count_only_inside_the_input_window():
    cohort = with_marker(COHORT, 1)
    task = make_task(
        cohort, load_protocol("conversion5fold").model_copy(update={"require": ("ptau",)})
    )
    everyone = make_task(cohort, load_protocol("conversion5fold")).data.patients
    marked = everyone.count(~np.isnan(everyone.scales.values[:, -1])) > 0
    assert not marked.all()
    assert task.data.patients.ids.tolist() == everyone.ids[marked].tolist()


@given(st.integers(0, 999), st.integers(5, 40), st.integers(2, 5))
def test_a_site_is_never_on_both_sides(seed, n_sites, k):
    data = planted(patients=300, classes=3)
    sites = np.random.default_rng(seed).integers(n_sites, size=300).astype(str)
    folds = make_folds(data, seed, repeats=2, folds=k, sites=sites)
    for fold in folds:
        assert not set(sites[fold.test]) & {*sites[fold.train], *sites[fold.validation]}
        assert all(part.class_counts.all() for part in fold.split(data))
        assert 0.5 < len(fold.test) * k / 300 < 2
    assert sorted(np.concatenate([fold.test for fold in folds[:k]])) == list(range(300))


def test_too_few_sites_or_a_class_at_one_site_are_refused():
    data = planted()
    with pytest.raises(InputError, match="Set folds = 3"):
        make_folds(data, 0, sites=(np.arange(200) % 3).astype(str))
    with pytest.raises(InputError, match="every class"):
        make_folds(data, 0, sites=(np.arange(200) % 12 * (1 - data.labels)).astype(str))
    with pytest.raises(InputError, match='site = "column"'):
        protocol = load_protocol("staging5fold").model_copy(update={"split_by": "site"})
        make_task(replace(COHORT, attributes={}), protocol).folds(0, 1)
