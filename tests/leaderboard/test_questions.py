"""Declared comparisons, ablations, equivalence, the best set, subsets and the controls."""

import numpy as np
import pytest

from leaderboard.analyses.controls import explaining_controls
from leaderboard.board import build_board
from leaderboard.results import Hypothesis
from leaderboard.tables.main import leaderboard
from leaderboard.text import provenance
from leaderboard.text.findings import decision_note, findings, headline
from leaderboard.text.methods_paragraph import methods_paragraph
from tests.leaderboard.made_up import made_up

TWO = ("x", "y")


def declare(*pairs, in_advance=True):
    return [Hypothesis(method=a, reference=b, in_advance=in_advance) for a, b in pairs]


def told(board):
    return " ".join(finding.text for finding in findings(board))


def copy_row(results, source, target, noise=0.0):
    """Give row `target` the predictions of row `source`, with a little noise."""
    rng = np.random.default_rng(0)
    for fold in results.predictions.folds:
        for proba in (fold.validation.proba, fold.test.proba):
            proba[target] = proba[source] * np.exp(rng.normal(0, noise, proba[source].shape))
            proba[target] /= proba[target].sum(axis=1, keepdims=True)
    return results


@pytest.mark.parametrize("external", [False, True])
def test_a_declared_comparison_leads_in_the_users_direction(external):
    for pair, verdict in {("a", "b"): "better", ("b", "a"): "worse"}.items():
        changes = {"hypotheses": declare(pair), "external": external}
        board = build_board(made_up({"b": 0.5, "a": 1.5}, 90, TWO, **changes))
        size = board.means["roc_auc"].diff().iloc[-1]
        assert headline(board).startswith(f"{pair[0]} is {verdict} than {pair[1]} by {size:.3f} ")
        assert "Declared before the results" in findings(board)[0].text


def test_other_rows_cannot_change_a_declared_verdict():
    skills = {"a": 1.1, "b": 1, "c": 0.9} | {f"other{n}": 1 for n in range(6)}
    pairs = declare(("a", "b"), ("a", "c"), in_advance=False)
    crowd, few = (
        made_up(dict(list(skills.items())[:count]), 90, TWO, hypotheses=pairs) for count in (9, 3)
    )
    for large, small in zip(crowd.predictions.folds, few.predictions.folds, strict=True):
        vars(small).update(patients=large.patients)
        for role in ("validation", "test"):
            part = getattr(large, role)
            vars(small)[role] = type(part)(part.ids, part.labels, part.proba[:3])
    boards = build_board(crowd), build_board(few)
    np.testing.assert_allclose(*(board.hypotheses["p_adjusted"] for board in boards))
    assert "after the results were known" in methods_paragraph(boards[0])


def test_a_declared_row_that_is_absent_is_untested_and_stays_in_the_family():
    changes = {"hypotheses": declare(("gone", "a"), ("a", "b")), "failed": {"gone": "crashed"}}
    board = build_board(made_up({"a": 1.3, "b": 0.8}, 90, TWO, **changes))
    absent, present = board.primary_hypotheses("declared").itertuples()
    assert absent.verdict == "not tested" and np.isnan(absent.difference)
    assert present.p_holm == pytest.approx(2 * present.p) and present.p_adjusted > present.p
    assert headline(board).startswith("gone against a was not tested: gone failed.")
    assert "was not tested" in told(build_board(made_up({}, **changes)))


def test_an_ablation_meets_its_own_full_model():
    results = made_up({"lr": 0.3, "full": 1.6, "part": 0.9, "orphan": 1}, 150, TWO)
    results.run.rows["part"].ablation_of, results.run.rows["orphan"].ablation_of = "full", "gone"
    board = build_board(results)
    (found,) = board.primary_hypotheses("ablations").itertuples()
    assert (found.method, found.reference, found.verdict) == ("part", "full", "worse")
    assert board.primary.loc["part", "verdict"] == "better"


@pytest.mark.parametrize("tuned_reference", ["lr+tuned", None])
def test_tuned_rows_meet_the_tuned_reference_or_the_report_says_so(tuned_reference):
    skills = dict.fromkeys(["lr", "lr+tuned", "rf", "rf+tuned"], 1)
    results = made_up(skills, 60, TWO, tuned_reference=tuned_reference)
    for name in ("lr", "rf"):
        results.run.rows[f"{name}+tuned"].trials, results.run.rows[f"{name}+tuned"].method = 5, name
    board = build_board(results)
    expected = {"lr+tuned": "lr", "rf": "lr", "rf+tuned": tuned_reference or "lr"}
    assert board.primary["reference"].to_dict() == expected
    assert ("not tuned, which favours rf (tuned)." in told(board)) == (not tuned_reference)
    assert ("lr (or, for tuned rows, lr (tuned))" in decision_note(board)) == bool(tuned_reference)
    table = leaderboard(board, [])
    assert {len(row) for row in table.rows} == {len(table.header)}


@pytest.mark.parametrize(("margin", "outcome"), [(0.01, "equivalent"), (1e-5, "inconclusive")])
def test_equivalence_is_an_interval_within_the_margin(margin, outcome):
    results = copy_row(made_up({"a": 1, "b": 1}, 400, TWO, margin=margin), 0, 1, 0.02)
    found = build_board(results).primary.loc["b"]
    assert (found.verdict, found.outcome) == ("not distinguishable", outcome)
    assert found.equivalent == (outcome == "equivalent") == np.isnan(found.patients_needed)


def test_agreement_on_a_few_patients_is_no_equivalence():
    found = build_board(made_up({"a": 20, "b": 15}, 30, TWO)).comparisons.set_index("metric")
    same = found.loc[["roc_auc", "accuracy", "macro_f1", "sensitivity"]]
    assert (same["difference"] == 0).all() and not same["equivalent"].any()


def test_the_patients_needed_give_80_percent_power():
    results = copy_row(made_up({"a": 1, "b": 1}, 400, TWO, margin=0), 0, 1, 0.5)
    found = build_board(results).primary.loc["b"]
    error = (found.ci_high - found.difference) / 1.96 * np.sqrt(400 / found.patients_needed)
    assert abs(found.difference) / error == pytest.approx(1.96 + 0.84, 0.03)


def test_the_best_set_and_each_scores_interval():
    board = build_board(copy_row(made_up({"a": 1, "b": 1, "weak": 0.3}, 300, TWO), 0, 1, 0.1))
    table = board.leaderboard.set_index("method")
    assert table["could_be_best"].to_dict() == {"a": True, "b": True, "weak": False}
    assert "With 95% confidence, the best of the 3 shown is one of" in told(board)
    for metric in board.metrics:
        low, mean, high = (table[f"{metric}_{part}"] for part in ("low", "mean", "high"))
        assert ((low > 0) & (low < mean) & (mean < high)).all()


def test_an_external_score_shows_the_noise_of_its_patients_not_of_its_fold_models():
    board = build_board(made_up({"a": 1}, 120, TWO, external=True))
    auc, low, high = board.leaderboard.loc[0, ["roc_auc_mean", "roc_auc_low", "roc_auc_high"]]
    # Hanley and McNeil's standard error, for 60 patients in each class.
    q1, q2 = auc / (2 - auc), 2 * auc**2 / (1 + auc)
    error = np.sqrt((auc * (1 - auc) + 59 * (q1 + q2 - 2 * auc**2)) / 3600)
    assert high - low == pytest.approx(4 * error, 0.2)
    cells = leaderboard(board, board.other_metrics).rows[0]
    assert f"[{low:.3f}, {high:.3f}]" in cells[1].text and not any("±" in c.text for c in cells)


def test_a_subset_says_that_it_is_one():
    run = made_up({"a": 1, "b": 1}, 30, hidden=["c"]).run
    assert "Subset: 2 of the run's 3 methods" in provenance.stamp(run)
    assert "without c" in provenance.caveats(run)[-1] and provenance.columns(run)["subset"]


@pytest.mark.parametrize(
    ("control", "skill", "explains", "in_headline"),
    [
        ("static_only", 1.5, True, True),
        ("static_only", 0.9, True, False),
        ("blanks_only", 0.9, True, True),
        ("blanks_only", 0.2, False, False),
    ],
)
def test_the_answer_says_when_a_control_explains_the_leaders(control, skill, explains, in_headline):
    board = build_board(made_up({"lr": 1.5, control: skill, "prior": 0}, 300, TWO))
    assert bool(explaining_controls(board)) == explains
    assert (f"is explained by {control}" in told(board)) == explains
    assert (f"The control {control} explains" in headline(board)) == in_headline


def test_a_control_that_only_looks_close_explains_nothing():
    board = build_board(made_up({"lr": 0.5, "static_only": 0.45}, 30, TWO))
    assert board.means["roc_auc"].diff().abs().max() < 0.1 and not explaining_controls(board)


def test_an_external_interval_includes_the_luck_of_the_class_shares():
    results = made_up({"a": 1}, 400, TWO, external=True)
    for fold in results.predictions.folds:
        fold.test.proba[:] = [0.9, 0.1]  # always the first class, so the accuracy is its share
    found = build_board(results).leaderboard.loc[0, ["accuracy_low", "accuracy_high"]]
    assert found.tolist() == pytest.approx([0.451, 0.549], abs=0.004)  # Wilson's, for 200 of 400
