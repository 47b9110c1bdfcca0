from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from leaderboard.analyses.convergence import generalisation
from leaderboard.analyses.mechanisms import MECHANISMS, mechanisms, with_inactive_marked
from leaderboard.analyses.trajectories import SCANNED, trajectories
from leaderboard.board import ABLATIONS, build_board
from leaderboard.render.contents import contents
from leaderboard.results import Explanation
from leaderboard.tables.hypotheses import hypotheses_table
from leaderboard.text.hypotheses import hypothesis_findings
from leaderboard.text.provenance import row_notes
from methods import registry
from tests.leaderboard.made_up import made_up

ABLATED = {
    "at_attn_no_gate": "at_attn",
    "at_attn_no_static": "at_attn",
    "cascade_no_counterfactual": "cascade_net",
}
# Three epochs, of which the second is the best.
CURVES = {
    "validation_loss": [0.7, 0.5, 0.6],
    "train_loss": [0.8, 0.4, 0.2],
    "train_task": [0.6, 0.3, 0.1],
    "train_counterfactual": [0.02, 0.02, 0.02],
    "weight_counterfactual": [10, 5, 5],
    "gradient_share_task": [0.99, 0.99, 0.5],
    "gradient_share_counterfactual": [0.004, 0.002, 0.5],
}


def explanation(fold):
    """The gate moves each probability by 0.001, and the static branch carries all there is."""
    proba, labels, size = fold.test.proba[0], fold.test.labels, len(fold.test.ids)
    slots = np.tile([0.0, 1.0, np.nan], (size, 1))
    slots[fold.patients < 18, 2] = 2  # nine of each class have a third visit
    arrays = {
        "probabilities": proba,
        "without_gate": proba + np.array([0.001, -0.001]),
        "without_static": np.full_like(proba, 0.5),
        "gate": np.tile([0.2, 0.4, np.nan], (size, 1)),
        "slots": slots,
        "months": 12 * slots,
        "scale_MMSE": 30 - 3 * slots * labels[:, None],
        "cross_attention": np.where(slots == 0, 0.5, np.nan)[:, :, None] * np.ones(3),
    }
    return Explanation(fold.repeat, fold.number, fold.test.ids, arrays)


@pytest.fixture(scope="module")
def results():
    skills = dict.fromkeys(["at_attn", "cascade_net", *ABLATED], 1.0)
    results = made_up(skills, 100, ("stable", "converter"), repeats=2)
    for name, full in ABLATED.items():
        results.run.rows[name].ablation_of = full
    results.run.rows["cascade_net"].group = "cascade"
    folds = results.predictions.folds
    curves = [
        ("cascade_net", fold.repeat, fold.number, step, metric, value)
        for fold in folds
        for metric, values in CURVES.items()
        for step, value in enumerate(values, 1)
    ]
    curves = pd.DataFrame(curves, columns=results.curves.columns)
    explanations = {"at_attn": [explanation(fold) for fold in folds]}
    return with_inactive_marked(replace(results, curves=curves, explanations=explanations))


def test_every_built_in_ablation_has_its_mechanism():
    ablations = {name for name, method in registry.built_in().items() if method.ablation_of}
    assert ablations == {name for one in MECHANISMS.values() for name in one.ablations}


def test_the_table_holds_what_switching_off_changes_and_each_terms_share(results):
    found = mechanisms(results).set_index("mechanism")
    assert found["active"].to_dict() == {"gate": False, "static": True, "counterfactual": False}
    assert found.loc["gate", "probability_change"] == pytest.approx(0.001)
    assert found.loc["gate", "learned"] == "0.30 ± 0.10"
    tests = [fold.test for fold in results.predictions.folds]
    auc = np.mean([roc_auc_score(test.labels, test.proba[0, :, 1]) for test in tests])
    assert found.loc["static", "score_change"] == pytest.approx(0.5 - auc)
    shares = found.loc["counterfactual", ["weight", "loss_share", "gradient_share"]]
    assert shares.tolist() == pytest.approx([7.5, 0.25, 0.003])


def test_a_hesitant_models_mechanism_is_active_if_its_ranking_rests_on_it(results):
    folds = [explanation(fold) for fold in results.predictions.folds]
    for one in folds:
        one.arrays["probabilities"] = 0.5 + (one.arrays["probabilities"] - 0.5) / 100
    found = mechanisms(replace(results, explanations={"at_attn": folds})).set_index("mechanism")
    assert found.loc["static", "probability_change"] < 0.005
    assert found.loc["static", "active"]


def test_an_inactive_mechanisms_ablation_is_labelled_beside_its_verdict(results):
    board, expected = build_board(results), ["gate", "", "counterfactual loss"]
    assert board.primary_hypotheses(ABLATIONS)["inactive"].fillna("").tolist() == expected
    assert board.primary.loc[list(ABLATED), "inactive"].fillna("").tolist() == expected
    turned = board.compare([(full, name) for name, full in ABLATED.items()], [board.metric])
    assert turned["inactive"].fillna("").tolist() == expected
    rows = hypotheses_table(board, ABLATIONS).rows
    assert [row[0].text.endswith("§") for row in rows] == [True, False, True]
    assert hypothesis_findings(board)[1][0].text.count("§") == 2
    (note,) = row_notes(results.run)
    assert note.startswith("§ Inactive")
    assert "the gate, for at_attn_no_gate" in note


def test_the_gap_leaves_penalties_out_and_is_taken_at_the_best_epoch(results):
    best = generalisation(results, ["cascade_net"]).query("best")
    assert best["step"].tolist() == [2] * 10
    assert best["gap"].tolist() == pytest.approx([0.2] * 10)


def test_trajectories_count_each_patient_once_and_hide_small_groups(results):
    means = trajectories(results.explanations["at_attn"], build_board(results))
    assert means["patients"].tolist() == [50] * 8
    assert means.set_index(["input", "class", "months"])["mean"].to_dict() == {
        ("MMSE", "converter", 0): 30,
        ("MMSE", "converter", 12): 27,
        ("MMSE", "stable", 0): 30,
        ("MMSE", "stable", 12): 30,
    } | {(SCANNED, name, 12 * n): 1 - n for name in ("converter", "stable") for n in (0, 1)}


def test_the_report_has_the_table_and_both_papers_figures(results):
    sections = contents(results, build_board(results))
    shown = {one.name for section in sections for one in (*section.figures, *section.tables)}
    assert {"mechanisms", "trajectories", "loss_gap"} <= shown
