import io
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy import stats
from sklearn.metrics import roc_auc_score

from leaderboard.analyses.controls import CONTROLS
from leaderboard.board import build_board
from leaderboard.predictions import Part, Predictions
from leaderboard.render.terminal import show
from leaderboard.text.findings import findings, headline
from tests.leaderboard.made_up import THREE, made_up, without_class

SKILLS = THREE | {"at_attn_no_change_time": 2.6}


@pytest.fixture(scope="module")
def results():
    return made_up(SKILLS, 450, repeats=2)


@pytest.fixture(scope="module")
def board(results):
    return build_board(results)


def shown(board, width=80):
    console = Console(file=io.StringIO(), width=width)
    show(board, console)
    return console.file.getvalue()


def test_the_leaderboard_is_the_mean_and_sample_sd_of_the_test_folds(results, board):
    rows = results.predictions.table(results.run.classes).query(
        "method == 'last_visit' and role == 'test'"
    )
    aucs = [
        roc_auc_score(fold["label"], fold[["p_CN", "p_DEM", "p_MCI"]], multi_class="ovr")
        for _, fold in rows.groupby(["repeat", "fold"])
    ]
    found = board.leaderboard.set_index("method").loc["last_visit"]
    assert [found.roc_auc_mean, found.roc_auc_sd] == pytest.approx(
        [np.mean(aucs), stats.tstd(aucs)]
    )
    assert board.ranking == sorted(SKILLS, key=SKILLS.get, reverse=True)


def test_the_corrected_t_follows_its_formula_for_repeated_folds(board):
    scores = board.scores.pivot(index=["repeat", "fold"], columns="method", values="brier")
    differences = scores["last_visit"] - scores["at_attn"]
    t = differences.mean() / np.sqrt(differences.var() * (1 / 10 + 1 / 4))
    family = board.second_views.query("metric == 'brier' and test == 'corrected t'").set_index(
        "method"
    )
    assert family.loc["last_visit", "p"] == pytest.approx(2 * stats.t.sf(abs(t), 9))
    assert family["p_holm"].min() == pytest.approx(3 * family["p"].min())


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss"])
def test_verdicts_know_which_way_is_better(board, metric):
    verdicts = board.comparisons[board.comparisons["metric"] == metric].set_index("method").verdict
    assert verdicts[["at_attn_no_change_time", "schedule_only"]].tolist() == ["better", "worse"]


def test_the_order_of_a_folds_patients_changes_nothing(results, board):
    def backwards(part):
        return Part(part.ids[::-1], part.labels[::-1], part.proba[:, ::-1])

    parts = {
        (fold.repeat, fold.number): (backwards(fold.validation), backwards(fold.test))
        for fold in results.predictions.folds
    }
    turned = replace(results, predictions=Predictions.of(results.predictions.methods, parts))
    pd.testing.assert_frame_equal(build_board(turned).comparisons, board.comparisons, rtol=1e-9)


def test_the_answer_names_the_verdicts_the_power_and_the_controls(board):
    verdicts, _, controls, power = (finding.text for finding in findings(board))
    means = board.leaderboard.set_index("method")["roc_auc_mean"]
    assert headline(board).startswith(
        "at_attn_no_change_time is distinguishably better than at_attn"
    )
    assert "Worse: schedule_only. Inconclusive: last_visit." in verdicts
    assert "80% power" in power
    assert f"schedule_only scores {means['schedule_only']:.3f}" in controls
    assert f"last_visit scores {means['last_visit']:.3f}" in controls


@pytest.mark.parametrize(
    ("fate", "words"),
    [("failed", "failed"), ("skipped", "was skipped"), ("versions", "was not run")],
)
def test_no_other_reference_is_picked(fate, words):
    changes = {"reference": "gone", fate: {"gone": "needs PET"}}
    board = build_board(made_up({"a": 1.5, "b": 0.4}, 60, **changes))
    assert board.comparisons.empty and board.second_views.empty
    assert headline(board) == f"Nothing was tested: the reference, gone, {words}."
    assert "--reference" in shown(board)


def test_the_answer_marks_a_changed_reference_or_control_and_an_imported_leader():
    results = made_up(THREE | {"theirs": 2.6}, 450)
    rows = results.run.rows
    rows["at_attn"].overrides = rows["last_visit"].overrides = {"max_epochs": 1}
    rows["theirs"].imported = True
    board = build_board(results)
    verdicts, _, controls, _ = findings(board)
    assert "better than at_attn† in" in headline(board) and "at_attn†" in verdicts.title
    assert "last_visit† scores" in controls.text and "by theirs‡" in controls.text


def test_a_control_that_cannot_run_is_not_asked_for_again():
    skills = dict.fromkeys(["a", *CONTROLS.keys() - {"last_visit"}], 1)
    results = made_up(skills, 30, skipped={"last_visit": "needs scales"})
    text = findings(build_board(results))[2].text
    assert "last_visit was skipped." in text and "--methods" not in text
    assert "--methods" in findings(build_board(made_up({"a": 1}, 30)))[-1].text


def test_one_method_or_none():
    assert "nothing to compare" in shown(build_board(made_up({"lr": 1}, 60)))
    text = shown(build_board(made_up({}, failed={"lr": "out of memory"})))
    assert "No method finished" in text and "Failed: lr: out of memory." in text


def test_a_difference_without_spread_is_not_called_significant():
    board = build_board(made_up({"prior": 0, "oracle": 20}, 60))
    assert board.primary["verdict"].tolist() == ["not testable"]
    assert headline(board) == "No difference from prior could be tested."


def test_the_bootstrap_decides_on_an_external_cohort():
    board = build_board(made_up(patients=90, external=True))
    assert set(board.comparisons["test"]) == {"patient bootstrap"}
    assert set(board.second_views["test"]) == {"DeLong"}
    assert board.comparisons["p"].notna().all()


def test_an_external_cohort_without_a_class_is_ranked_by_accuracy():
    board = build_board(without_class(made_up(patients=90, external=True), "MCI"))
    assert board.leaderboard["roc_auc_mean"].isna().all()
    assert board.primary.loc["schedule_only", ["metric", "verdict"]].tolist() == [
        "accuracy",
        "worse",
    ]
    assert "no patient of class MCI" in shown(board, 200)


def test_the_terminal_fits_80_columns_and_uses_more(board):
    lines = shown(board).splitlines()
    row = next(line for line in lines if line.startswith("at_attn_no_change_time  "))
    assert max(map(len, lines)) <= 80 and row.split()[-1] == "better" and "…" not in "".join(lines)
    assert lines[0].startswith("SIMULATED")
    assert "Macro-F1" in shown(board, 122)


def test_showing_a_board_imports_nothing_heavy():
    code = "import sys, leaderboard.render.terminal; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "scipy.stats", "sklearn", "statsmodels"} & set(modules)
