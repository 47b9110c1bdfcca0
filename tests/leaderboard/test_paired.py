import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from leaderboard.statistics.multiplicity import could_be_best, holm, max_t
from leaderboard.statistics.paired import Noise, Replicated, corrected_t, detectable, judge, plain_t


def compare(test, first=0, second=1):
    scores = test.replicates["roc_auc"]
    contrast = np.eye(len(scores))[[first]] - np.eye(len(scores))[[second]]
    noise = test.noise("roc_auc", contrast)
    found = judge(contrast @ scores.mean(axis=1), noise)
    return pd.DataFrame(found).assign(error=noise.error, detectable=detectable(noise)).iloc[0]


def against_one(count):
    """Independent methods minus one more, so that the differences correlate 0.5. Each has SD 1."""
    shared = np.c_[np.eye(count), -np.ones(count)] / np.sqrt(2)
    return Noise(shared, np.zeros(count), np.full(count, 1e6))


def test_corrected_t_reproduces_the_scikit_learn_example(shared_data):
    table = pd.read_csv(shared_data / "statistics" / "moons_fold_auc.csv")
    scores = table[["rbf", "linear", "3_poly", "2_poly"]].to_numpy().T
    found = [compare(corrected_t({"roc_auc": scores}, 10), 0, other) for other in (1, 2, 3)]
    assert [f.difference / f.error for f in found] == pytest.approx([0.750, 1.657, 4.565], abs=5e-4)
    assert found[0].p / 2 == pytest.approx(0.227, abs=5e-4)
    assert [found[0].ci_low, found[0].ci_high] == pytest.approx([-0.016445, 0.036445], abs=1e-6)


def test_plain_t_is_the_paired_t():
    scores = np.random.default_rng(0).random((2, 5))
    expected, found = stats.ttest_rel(*scores), compare(plain_t({"roc_auc": scores}))
    assert found.p == pytest.approx(expected.pvalue)
    assert [found.ci_low, found.ci_high] == pytest.approx(list(expected.confidence_interval()))


def test_holm_matches_statsmodels():
    p = np.random.default_rng(0).choice([0, 1e-4, 0.001, 0.0011, 0.004, 0.03, 0.5, 1], 39)
    assert holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_a_missing_p_still_counts_in_its_family():
    np.testing.assert_allclose(holm(np.array([0.04, np.nan, 0.01])), [0.08, np.nan, 0.03])


@pytest.mark.parametrize("alpha", [0.05, 0.05 / 39])
def test_the_detectable_difference_is_found_four_times_in_five(alpha):
    (size,) = detectable(Noise(np.array([[1 / np.sqrt(5)]]), np.zeros(1), np.array([4])), alpha)
    studies = np.random.default_rng(0).normal(size, 1, (20_000, 5))
    assert (stats.ttest_1samp(studies, 0, axis=1).pvalue < alpha).mean() == pytest.approx(0.8, 0.02)


def test_identical_scores_are_not_distinguishable():
    found = compare(corrected_t({"roc_auc": np.tile([0.7, 0.8, 0.9], (2, 1))}, 3))
    assert (found.p, found.ci_low, found.ci_high) == (1, 0, 0)
    assert np.isnan(found.detectable)


def test_a_constant_difference_gets_no_p_value_from_rounding_noise():
    scores = np.array([0.7, 0.8, 0.9, 0.6, 0.3]) + np.array([[0.1], [0]])
    found = compare(corrected_t({"roc_auc": scores}, 5))
    assert found[["p", "ci_low", "detectable"]].isna().all()


@pytest.mark.parametrize(("count", "critical"), [(2, 2.21), (5, 2.51), (9, 2.69)])
def test_max_t_has_dunnetts_critical_values(count, critical):
    p = np.r_[2 * stats.norm.sf(critical), np.ones(count - 1)]
    assert max_t(p, against_one(count))[0] == pytest.approx(0.05, abs=0.006)


def test_max_t_steps_down_and_lies_between_p_and_holm():
    p = np.array([0.5, 1e-9, 0.04, 1e-4, 2 * stats.norm.sf(2.35)])
    adjusted = max_t(p, against_one(5))
    assert (p <= adjusted).all() and (adjusted <= holm(p)).all()
    assert adjusted[4] == pytest.approx(0.05, abs=0.006)  # Dunnett's value for the three left


def test_copies_of_one_comparison_cost_nothing_and_a_missing_one_does():
    copies = Noise(np.ones((6, 1)), np.zeros(6), np.full(6, 1e6))
    assert max_t(np.full(6, 0.03), copies) == pytest.approx(0.03, abs=0.005)
    half = Noise(np.array([[1], [np.nan]]), np.zeros(2), np.full(2, 1e6))
    assert max_t(np.array([0.03, np.nan]), half) == pytest.approx([0.059, np.nan], 0.1, nan_ok=True)


@pytest.mark.parametrize(("behind", "kept"), [(2.18, True), (2.28, False)])
def test_the_best_set_has_dunnetts_one_sided_critical_value(behind, kept):
    """It is 2.23 for five rivals."""
    deviations = np.c_[np.eye(6), -np.eye(6)] * np.sqrt(11) / 2
    test = Replicated({"roc_auc": deviations}, 1, np.inf)
    found = could_be_best(test, "roc_auc", np.array([behind, 0, 1, 1, 1, 1]))
    assert found.tolist() == [True, kept, True, True, True, True]
