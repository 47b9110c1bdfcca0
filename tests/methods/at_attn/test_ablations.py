"""Each variant differs from the full model in what its name says."""

from dataclasses import replace

import numpy as np
import pytest

from methods.families import at_attn
from methods.families.at_attn import ATAttn
from methods.families.at_attn.shuffle import shuffle_times
from methods.planted import planted
from tests.methods.neural.helpers import fitted, untrained

DATA = planted(("scales", "mri"), patients=40, missing=0)
PATIENTS = DATA.patients
STRETCHED = replace(PATIENTS, months=2 * PATIENTS.months)
SHIFTED = replace(PATIENTS, months=PATIENTS.months + 24)


def reversed_values(field):
    columns = getattr(PATIENTS, field)
    change = {field: replace(columns, values=columns.values[::-1])}
    return PATIENTS.with_streams(**change) if field == "mri" else replace(PATIENTS, **change)


def notices(method, changed, patients=PATIENTS, **settings):
    made = untrained(method, DATA, **settings)
    return not np.allclose(made.predict_proba(changed), made.predict_proba(patients), atol=1e-5)


def layers(method):
    return {name for name, _ in untrained(method, DATA).model.network.named_modules()}


def test_there_are_nine_ablations_and_each_changes_one_setting():
    ablations = [method for method in at_attn.METHODS if method.group == "ablations"]
    assert len(ablations) == 9
    for method in ablations:
        changed = method.defaults.items() - ATAttn.defaults.items()
        assert len(changed) == (method is not at_attn.ClinicalOnly)


def test_no_time_bias_leaves_attention_blind_to_gaps():
    assert notices(ATAttn, STRETCHED, change_and_time=False)
    assert not notices(at_attn.NoTimeBias, STRETCHED, change_and_time=False)


def test_no_change_time_leaves_the_network_blind_to_the_date():
    assert notices(ATAttn, SHIFTED)
    assert not notices(at_attn.NoChangeTime, SHIFTED)


def test_fixed_tau_stays_at_three_years():
    learnt, fixed = (
        fitted(
            m, DATA, DATA, max_epochs=3
        ).model.network.refine_mri.attention.time_bias.tau.tolist()
        for m in (ATAttn, at_attn.FixedTau)
    )
    assert np.ravel(fixed) == pytest.approx(3, abs=1e-6)
    assert len(set(np.ravel(learnt))) == 4


def test_decay_bias_still_attends_to_visits_decades_away():
    far, weights = planted(patients=40, shape="long-gaps").patients, []
    for method in (ATAttn, at_attn.DecayBias):
        made = untrained(method, DATA)
        attention = made.model.collect(far, made.model.network.explain)["cross_attention"]
        weights.append(attention[:, 0, 1].mean())
    assert weights[0] < 1e-6
    assert weights[1] > 0.05


def test_shuffled_time_permutes_times_within_each_patient_whoever_else_is_there():
    shuffled = shuffle_times(PATIENTS)
    assert shuffled.scales is PATIENTS.scales
    in_order = np.lexsort((shuffled.months, PATIENTS.owner))
    assert (shuffled.months[in_order] == PATIENTS.months).all()
    some = np.array([7, 3, 20])
    assert (shuffle_times(PATIENTS.take(some)).months == shuffled.take(some).months).all()
    ablated = untrained(at_attn.ShuffledTime, DATA).predict_proba(PATIENTS)
    assert (ablated == untrained(ATAttn, DATA).predict_proba(shuffled)).all()


def test_shuffled_time_makes_every_order_equally_likely():
    patients = planted(patients=3000, streams=()).patients
    months = shuffle_times(patients.take(patients.counts == 3)).months.reshape(-1, 3)
    _, counts = np.unique(months.argsort(1), axis=0, return_counts=True)
    assert counts / len(months) == pytest.approx([1 / 6] * 6, abs=0.04)


def test_no_shortcut_shows_the_scales_only_through_the_scans():
    without = PATIENTS.with_streams(mri=None)
    changed = reversed_values("scales").with_streams(mri=None)
    assert notices(ATAttn, changed, without)
    assert not notices(at_attn.NoShortcut, changed, without)
    assert notices(at_attn.NoShortcut, reversed_values("scales"))


def test_no_gate_lacks_the_gate_and_nothing_else():
    lacking = layers(ATAttn) - layers(at_attn.NoGate)
    assert lacking
    assert all(name.startswith("refine_mri.gate") for name in lacking)


def test_no_static_ignores_the_static_columns():
    assert notices(ATAttn, reversed_values("static"))
    assert not notices(at_attn.NoStatic, reversed_values("static"))


def test_clinical_only_is_the_full_network_with_every_scan_masked():
    assert notices(ATAttn, reversed_values("mri"))
    full, clinical = untrained(ATAttn, DATA), untrained(at_attn.ClinicalOnly, DATA)
    loaded = clinical.model.network.load_state_dict(full.model.network.state_dict(), strict=False)
    assert not loaded.missing_keys
    masked = PATIENTS.with_streams(mri=replace(PATIENTS.mri, available=~PATIENTS.mri.available))
    np.testing.assert_allclose(clinical.predict_proba(PATIENTS), full.predict_proba(masked))


def test_symmetric_lets_the_scales_query_mri_through_a_gate_of_their_own():
    added = layers(at_attn.Symmetric) - layers(ATAttn)
    assert {"refine_scales.attention", "refine_scales.gate", "pools.fused_scales"} <= added
