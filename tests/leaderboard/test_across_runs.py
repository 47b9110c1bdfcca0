import numpy as np
import pytest
from statsmodels.stats.meta_analysis import combine_effects

from leaderboard.across_runs import AcrossRuns
from leaderboard.board import build_board
from leaderboard.statistics.pooling import pool
from tests.leaderboard.made_up import made_up

EFFECTS, ERRORS = np.array([0.05, -0.02, 0.09, 0.01]), np.array([0.01, 0.03, 0.02, 0.015])


def test_pooling_equals_statsmodels_where_the_errors_are_known():
    found = pool(EFFECTS, ERRORS, np.full(4, 1e9), np.arange(4))
    oracle = combine_effects(EFFECTS, ERRORS**2, method_re="dl")
    expected = {
        "difference": oracle.mean_effect_fe,
        "ci_high": oracle.conf_int(use_t=False)[0][1],
        "i2": oracle.i2,
        "tau": np.sqrt(oracle.tau2),
        "p_heterogeneity": oracle.test_homogeneity().pvalue,
        "random_low": oracle.conf_int(use_t=True)[3 if oracle.scale_hksj_re > 1 else 1][0],
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_runs_on_the_same_patients_add_no_precision():
    alone = pool(EFFECTS[:1], ERRORS[:1], np.array([20]), np.array([1]))
    assert pool(EFFECTS[[0] * 3], ERRORS[[0] * 3], np.full(3, 20), np.ones(3)) == pytest.approx(
        alone
    )


def test_the_pooled_test_keeps_its_level_with_estimated_errors():
    rng, degrees = np.random.default_rng(0), np.array([4, 8, 30, 6])
    effects = rng.normal(0, ERRORS, (3000, 4))
    errors = ERRORS * np.sqrt(rng.chisquare(degrees, (3000, 4)) / degrees)
    p = [pool(*study, degrees, np.arange(4))["p"] for study in zip(effects, errors, strict=True)]
    assert 0.03 < np.mean(np.less(p, 0.05)) < 0.06


def test_ranks_count_only_shared_methods_and_gaps_count_all():
    skills = [{"a": 0.5, "b": 0.9, "c": 1.4}, {"a": 0.5, "b": 1.0}, {"a": 0.9, "b": 0.6}]
    boards = {str(n): build_board(made_up(s, 90, seed=n)) for n, s in enumerate(skills)}
    across = AcrossRuns(boards, np.array([1, 1, 2]), "roc_auc", "a")
    table, scores = across.leaderboard.set_index("method"), across.scores
    assert table["mean_rank"].dropna().to_dict() == pytest.approx({"b": 4 / 3, "a": 5 / 3})
    assert table["largest_gap"]["a"] == pytest.approx(scores["0"]["c"] - scores["0"]["a"])
    assert table["cohorts"].dropna().to_dict() == {"b": 2, "c": 1}
    assert table["i2"]["b"] > 0.8 and table["verdict"]["c"] == "better"
