import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks.false_positives import cohort, cross_validate, external_study, fold_aucs, rejects
from leaderboard.statistics.paired import corrected_t, holm, judge, plain_t


def compare(test, first=0, second=1):
    scores = test.replicates["roc_auc"]
    error = test.standard_error("roc_auc", np.array([first]), np.array([second]))
    difference = np.array([scores[first].mean() - scores[second].mean()])
    return judge(difference, error, test.degrees).assign(error=error).iloc[0]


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


@pytest.mark.parametrize(
    ("column", "alpha"), [("detectable", 0.05), ("detectable_holm", 0.05 / 39)]
)
def test_the_detectable_difference_is_found_four_times_in_five(column, alpha):
    size = judge(np.zeros(39), np.full(39, 1 / np.sqrt(5)), 4)[column][0]
    studies = np.random.default_rng(0).normal(size, 1, (20_000, 5))
    assert (stats.ttest_1samp(studies, 0, axis=1).pvalue < alpha).mean() == pytest.approx(0.8, 0.02)


def test_identical_scores_are_not_distinguishable():
    found = compare(corrected_t({"roc_auc": np.tile([0.7, 0.8, 0.9], (2, 1))}, 3))
    assert (found.p, found.ci_low, found.ci_high) == (1, 0, 0)
    assert np.isnan(found.detectable)


def test_a_constant_difference_gets_no_p_value_from_rounding_noise():
    scores = np.array([0.7, 0.8, 0.9, 0.6, 0.3]) + np.array([[0.1], [0]])
    found = compare(corrected_t({"roc_auc": scores}, 5))
    assert found[["p", "p_holm", "ci_low", "detectable"]].isna().all()


def test_corrected_t_keeps_its_level_where_the_plain_t_does_not():
    rng, found = np.random.default_rng(0), []
    for _ in range(500):
        aucs = fold_aucs(cross_validate(*cohort(150, "disjoint features", rng), 1, 1, rng))
        found.append([rejects(corrected_t(aucs, 5), aucs), rejects(plain_t(aucs), aucs)])
    corrected, plain = np.mean(found, axis=0)
    assert corrected <= 0.05 < plain


def test_on_an_external_cohort_only_the_patient_tests_keep_their_level():
    rates = pd.DataFrame(
        external_study(90, "disjoint features", seed) for seed in range(150)
    ).mean()
    assert rates["corrected t"] > 0.25
    assert rates[["patient bootstrap", "DeLong"]].between(0.01, 0.1).all()
