"""Table I, subgroups, decision curves, labels and the methods text."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from bench.datasets.simulation import simulate, simulated_dataset
from bench.run.traits import characteristics, traits
from leaderboard.analyses.characteristics import summarise
from leaderboard.analyses.decisions import THRESHOLDS, net_benefit
from leaderboard.analyses.groups import without_small
from leaderboard.analyses.subgroup_scores import subgroup_scores
from leaderboard.analyses.subgroups import subgroup_gains
from leaderboard.board import build_board
from leaderboard.figures.differences import forest
from leaderboard.results import Hypothesis, Row
from leaderboard.tables.cohort import cohort_table, subgroup_tables
from leaderboard.tables.main import leaderboard, with_inputs
from leaderboard.text import provenance
from leaderboard.text.findings import findings
from leaderboard.text.labels import BUILT_IN, readable
from leaderboard.text.methods_paragraph import methods_paragraph
from leaderboard.text.references import bibtex
from methods.registry import built_in
from protocols.protocol import load_protocol
from protocols.reads import Reads
from protocols.task import make_task
from tests.leaderboard.censored import censored
from tests.leaderboard.made_up import made_up

TWO = ("x", "y")


@given(st.lists(st.integers(0, 25), min_size=2, max_size=6), st.booleans())
@settings(max_examples=30, deadline=None, derandomize=True)
def test_groups_hold_everyone_and_none_is_small(sizes, ordered):
    codes = np.repeat(np.arange(len(sizes)) - 1, sizes)
    groups = without_small(pd.Categorical.from_codes(codes, list("abcde"), ordered))
    assert groups.value_counts().sum() == sum(sizes)
    assert sum(sizes) < 10 or groups.value_counts().min() >= 10


@given(st.lists(st.integers(0, 30), min_size=9, max_size=9))
@settings(max_examples=30, deadline=None, derandomize=True)
def test_no_small_count_of_table_one_is_shown_or_follows_from_one_subtraction(counts):
    levels, outcomes = np.repeat(list("aaabbbccc"), counts), np.repeat(["x", "y", ""] * 3, counts)
    cells = summarise(pd.DataFrame({"v": levels}), outcomes, TWO).query("characteristic == 'v'")
    assert not cells["count"].between(1, 9).any()
    lines = [own for _, own in cells.query("column != 'Excluded'").groupby("level")]
    lines += [own for _, own in cells.groupby("column") if (own["count"] > 0).any()]
    assert all(own["count"].isna().sum() != 1 for own in lines)


def test_a_class_of_few_patients_shows_not_even_its_zeros():
    levels, outcomes = np.array(["a"] * 43 + ["b"] * 40), np.array(["x"] * 3 + ["y"] * 80)
    cells = summarise(pd.DataFrame({"v": levels}), outcomes, ("x", "y"))
    assert (
        cells.query("characteristic == 'v' and column == 'x'")["count"].isna().tolist()
        == [True] * 2
    )


def test_table_one_describes_classes_and_the_excluded():
    cohort = simulated_dataset(simulate(kind="conversion")).cohort
    task = make_task(cohort, load_protocol("conversion5fold"))
    cells, ages = characteristics(task), cohort.patients.static.select(["AGE"]).values[:, 0]
    included = np.isin(cohort.patients.ids, task.data.patients.ids)
    found = cells.query("characteristic == 'AGE' and level == ''").set_index("column")
    assert found.loc["Excluded", "mean"] == pytest.approx(np.nanmean(ages[~included]))
    converters = ages[included][task.data.labels == 1]
    assert found.loc["converter", "sd"] == pytest.approx(np.nanstd(converters, ddof=1))
    assert f"Excluded (n = {(~included).sum():,})" in cohort_table(cells, stored=True).header
    assert {"sex", "age", "education", "race", "apoe4"} <= set(traits(task))


def test_a_subgroups_score_is_that_of_its_patients():
    results = made_up({"a": 1, "b": 0.5}, 200, TWO)
    sites = np.r_[["1"] * 100, ["2"] * 88, ["3"] * 6, [""] * 6]
    board = build_board(results)
    scores = subgroup_scores(board, results.patients.assign(site=sites))
    own = scores.query("factor == 'Site' and metric == 'roc_auc' and method == 'b'")
    assert own[["group", "patients"]].to_numpy().tolist() == [
        *(["1", 100], ["2", 88], ["3 or not recorded", 12])
    ]
    labels, first = results.predictions.labels[:100], own.iloc[0]
    a, b = (roc_auc_score(labels, results.predictions.pooled(m)[0, :100, 1]) for m in "ab")
    assert (first.score, first.difference) == pytest.approx((b, b - a))
    assert first.low < b < first.high
    assert [table.name for table in subgroup_tables(board, scores)] == ["subgroups", "sites"]


def test_net_benefit_of_a_worked_example_and_under_censoring():
    predictions = made_up({"a": 1}, 10, TWO).predictions
    risks = np.array([[0.9, 0.9, 0.1, 0.6, 0.3, 0.3, 0.1, 0.1, 0.1, 0.9]])  # odd ones are positive
    found = dict(zip(THRESHOLDS, net_benefit(predictions, risks, 1), strict=True))
    assert (found[0.2], found[0.5]) == pytest.approx((0.4 - 0.2 / 4, 0.3 - 0.1))

    results = censored({"a": 1, "b": 0.5})
    risk = results.predictions.follow_up.risk(36)
    everyone = net_benefit(results.predictions, np.ones((1, 300)), 1)
    assert everyone == pytest.approx(risk - (1 - risk) * THRESHOLDS / (1 - THRESHOLDS))
    gains = subgroup_gains(build_board(results), results.patients, ("a", "b"))
    assert gains.loc[0, "scored"] == results.predictions.known.sum() < gains.loc[0, "patients"]


def test_labels_are_the_users_or_readable_and_never_shared():
    run = made_up({"a": 1}, 10).run
    lr = Row(method="lr", group="tabular")
    mine = lr.model_copy(update={"label": "Mine"})
    run.rows = {"lr": lr, "lr+tuned": lr, "base": lr, "b": mine, "c": mine}
    assert [readable(run, name) for name in run.rows] == [
        *("Logistic regression", "Logistic regression (tuned)", "base", "Mine (b)", "Mine (c)")
    ]
    assert [m.name for m in built_in().values() if m.name not in BUILT_IN[m.group]] == []


def test_an_unknown_citation_is_a_comment_and_no_entry():
    run = made_up({"a": 1, "b": 1}, 10).run
    run.rows["a"].citation, run.rows["b"].citation = "Breiman, Machine Learning 2001", "x\n@misc{y}"
    text = bibtex(run)
    assert "@article{breiman2001random" in text and "@misc{y" not in text and "xgboost" not in text


def test_rows_state_their_inputs_and_choices():
    protocol = load_protocol("staging5fold").model_copy(update={"split_by": "site"})
    declared = [Hypothesis(method="a", reference="b", in_advance=True)]
    results = made_up({"a": 2, "b": 1, "c": 0.5}, 60, ("1", "2"), hypotheses=declared)
    run = results.run
    run.rows["a"].inputs = Reads(("MMSE", "FAQ", "PTAU"), ("AGE",), ("mri",))
    run.rows["b"].inputs = Reads(("MMSE", "FAQ"), ("AGE",), schedule=True)
    run.rows["b"].facts = {"censoring_weights": "ignored"}
    run.spaces, run.choices = {"b": {"C": "1 to 9"}}, {"b": [{"C": c} for c in (1, 2, 3, 4, 8)]}
    board = build_board(results)
    table = with_inputs(board, leaderboard(board, []), board.ranking)
    assert [row[-1].text for row in table.rows] == [
        *("scales, static, MRI", "scales (without PTAU), static, times", "not recorded")
    ]
    assert "only a reads PTAU and MRI; only b reads visit times" in findings(board)[0].text
    assert provenance.class_sizes(run) == "30 in class 1, 30 in class 2"
    patients = results.patients.assign(site=np.arange(60) // 6)
    by_site = replace(results, run=run.model_copy(update={"protocol": protocol}), patients=patients)
    text = methods_paragraph(build_board(by_site))
    for words in (
        "a read the scales MMSE, FAQ and PTAU; the static columns AGE; MRI.",
        "The inputs of c were not recorded.",
        "C from 1 to 8 (median 3), out of 1 to 9",
        "Trained without the censoring weights",
        "cross-validation over sites",
    ):
        assert words in text


def test_an_interval_that_leaves_the_axis_is_marked():
    board = build_board(made_up({"a": 1.5, "b": 1.5, "c": 1.5, "d": 1.5, "e": 0.1}, 90, TWO))
    (axes,) = forest(board).figure.axes
    cut = np.flatnonzero(board.primary["ci_low"] < axes.get_xlim()[0]).tolist()
    assert cut and [line.get_ydata()[0] for line in axes.lines if line.get_gid() == "cut"] == cut
