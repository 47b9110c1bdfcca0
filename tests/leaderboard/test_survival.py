"""The report's Kaplan-Meier curves, and its account of the censored."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.duration.survfunc import SurvfuncRight

from leaderboard.analyses import attention, classes, survival
from leaderboard.board import build_board
from leaderboard.render.write import write_report
from leaderboard.text import provenance
from protocols.censoring import FollowUp
from protocols.protocol import load_protocol
from tests.leaderboard.censored import censored
from tests.leaderboard.made_up import explained, made_up


def test_each_risk_group_has_statsmodels_estimates():
    board = build_board(censored(patients=900))
    seen, risk = board.predictions.follow_up, board.predictions.pooled("cox")[0, :, 1]
    curves = survival.risk_curves(board, seen).set_index(["method", "group", "month"]).sort_index()
    for group, rows in zip(("low", "middle", "high"), np.split(risk.argsort(), 3), strict=True):
        oracle = SurvfuncRight(seen.time[rows], seen.event[rows])
        last = oracle.surv_times.searchsorted(36) - 1
        free, error = oracle.surv_prob[last], oracle.surv_prob_se[last]
        ends = 1 - free ** np.exp(np.array([1.96, -1.96]) * error / free / np.log(free))
        found = curves.loc["cox", group, 36]
        assert [found.risk, found.low, found.high] == pytest.approx([1 - free, *ends], abs=1e-5)
        assert found.at_risk == (seen.time[rows] >= 36).sum()
        assert abs(found.predicted - found.risk) < 3 * error  # this method predicts the true risk
    predicted, observed = classes.calibration(board.predictions, "cox", 1)
    assert np.abs(predicted - observed).mean() < 0.05


@settings(max_examples=50)
@given(st.integers(0, 9999), st.integers(10, 80))
def test_no_step_or_count_rests_on_a_few_patients(seed, size):
    rng = np.random.default_rng(seed)
    seen = FollowUp(12 + rng.exponential(30, size), rng.random(size) < 0.3, 12, 36)
    table = survival.curve(seen, 12)
    months = table.dropna(subset="risk").month.to_numpy()
    events = np.diff((seen.event & (seen.time <= months[:, None])).sum(axis=1))
    assert events.sum() < 3 or not np.isin(events, [1, 2]).any()
    assert set(table.month) <= set(range(12, 37, 3)) and table.at_risk.min() >= 10
    assert table.risk[table.at_risk.isna()].isna().all()
    groups = survival.risk_groups(rng.random(size).round(1) ** 4)
    assert min(own.sum() for own in groups.values()) >= 10


def test_the_censored_match_their_expectation_unless_censoring_depends_on_the_trait():
    results = censored(patients=4000, step=6)
    leaves = results.predictions.labels < 0
    patients = results.patients.assign(age=results.patients.age + 5 * leaves)
    board = build_board(replace(results, patients=patients))
    table = survival.censored_and_rest(board, board.predictions.follow_up).set_index("trait")
    age, risk = table.loc["Age"], table.loc["Predicted risk, by the best method"]
    assert age.censored - age.rest == pytest.approx(5, abs=0.6) and age.censored > age.expected + 3
    # Those at high risk convert before they can leave, so the rest are no fair yardstick.
    assert (
        risk.censored == pytest.approx(risk.expected, abs=0.012)
        and risk.rest > risk.censored + 0.02
    )


def test_a_censored_report_has_its_curves_deaths_and_assumption(tmp_path):
    results = explained(censored({"cascade_net": 1, "prior": 0}, 200))
    leaves = np.flatnonzero(results.predictions.labels < 0)
    death = np.full(200, np.nan)
    death[leaves[:12]], death[leaves[12:15]] = 36, 50
    results = replace(results, patients=results.patients.assign(death=death))
    write_report(results, board := build_board(results), tmp_path)
    page = (tmp_path / "leaderboard.html").read_text()
    for text in ("12 of the censored died", "independent censoring", "At risk", "The censored and"):
        assert text in page
    assert "patient0" not in page and "Complete cases" not in page
    assert {"c_index", "calibration_slope"} < set(pd.read_csv(tmp_path / "scores.csv"))
    converters = attention.over_time(results.explanations["cascade_net"], board)
    assert converters.query("`class` == 'converter'").patients.max() == board.run.class_counts[1]


def test_complete_cases_are_named_and_are_no_changed_protocol():
    def run(**changes):
        protocol = load_protocol("conversion5fold")
        rule = protocol.conversion.model_copy(update={"censored": "drop"} | changes)
        return made_up(patients=30, protocol=protocol.model_copy(update={"conversion": rule})).run

    assert provenance.protocol_name(run()) == "conversion5fold"
    assert provenance.protocol_name(run(horizon=60)) == "conversion5fold (changed)"
    assert any("Complete cases only" in note for note in provenance.caveats(run()))
