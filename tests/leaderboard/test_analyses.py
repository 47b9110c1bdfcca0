from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from leaderboard.analyses import attention, classes, convergence
from leaderboard.analyses.maps import brain_maps
from leaderboard.analyses.subgroups import matched_pair, subgroup_gains
from leaderboard.board import build_board
from leaderboard.figures import at_attn, cascade, training
from leaderboard.render.cases import write_cases
from leaderboard.render.contents import _at_attn
from leaderboard.results import Explanation
from leaderboard.tables.cases import corrected_counts
from tests.leaderboard.made_up import explained, made_up

PAIR = ("at_attn", "at_attn_clinical_only")
COLUMNS = ["p_CN", "p_MCI", "p_DEM"]


@pytest.fixture(scope="module")
def results():
    return explained(made_up({PAIR[0]: 1.6, PAIR[1]: 0.8, "cascade_net": 1}, 240))


@pytest.fixture(scope="module")
def board(results):
    return build_board(results)


def called(results, method):
    table = results.predictions.table(results.run.classes)
    rows = table.query("role == 'test' and method == @method").set_index("patient")
    return rows.assign(called=rows[COLUMNS].idxmax(axis=1).str[2:]).sort_index()


def times(one, **factors):
    return replace(one, arrays=one.arrays | {k: one.arrays[k] * v for k, v in factors.items()})


def test_per_class_scores_match_scikit_learn(results, board):
    rows, names = called(results, "at_attn"), list(results.run.classes)
    expected = metrics.precision_recall_fscore_support(rows["label"], rows["called"], labels=names)
    found = classes.per_class(board).query("method == 'at_attn'")
    np.testing.assert_allclose(found[["precision", "recall", "f1", "patients"]].T, expected)
    assert found["roc_auc"].mean() == pytest.approx(board.leaderboard["roc_auc_mean"][0])


@pytest.mark.parametrize("changes", [{"repeats": 3}, {"external": True}])
def test_confusion_matrices_count_each_patient_once(changes):
    predictions = build_board(made_up({"a": 1}, 60, **changes)).predictions
    assert classes.confusion(predictions, "a").sum(axis=1) == pytest.approx([20, 20, 20])


def test_the_curves_enclose_the_areas_in_the_table():
    board = build_board(made_up({"a": 1, "flat": 0}, 1000, ("x", "y")))
    for method, scores in board.leaderboard.set_index("method").iterrows():
        roc, (_, precision) = classes.ranking_curves(board.predictions, method, 1)
        assert metrics.auc(*roc) == pytest.approx(scores["roc_auc_mean"], abs=0.006)
        assert precision.mean() == pytest.approx(scores["pr_auc_mean"], abs=0.006)


def test_true_probabilities_lie_on_the_diagonal():
    # The made-up logits are Bayes' posterior, but for a little extra noise.
    predictions = build_board(made_up({"a": 1}, 4000, ("x", "y"))).predictions
    predicted, observed = classes.calibration(predictions, "a", 1)
    assert len(predicted) == 10 and observed == pytest.approx(predicted, abs=0.06)


def test_convergence_is_the_first_step_near_the_lowest_loss():
    losses = pd.DataFrame({"step": range(1, 7), "value": [1, 0.6, 0.504, 0.5, 0.52, 0.7]})
    found = convergence.convergence(losses.assign(method="a", repeat=0, fold=0))
    assert found.loc["a"].tolist() == [3, 6]


def test_a_loss_that_still_falls_is_not_said_to_converge():
    results = made_up({"a": 1}, 30, external=True)
    losses = convergence.validation_losses(results).query("step <= 3")
    drawing = training.learning(build_board(results), losses, convergence.convergence(losses))
    assert [text.get_text() for text in drawing.figure.axes[0].texts] == ["not settled by 3"]
    assert drawing.title.endswith("in the training cohort")


def test_subgroups_find_a_gain_planted_in_women_alone(results):
    predictions, patients = deepcopy(results.predictions), results.patients
    for fold in predictions.folds:
        men = np.isin(fold.test.ids, patients.loc[patients["sex"] == "Male", "patient"])
        fold.test.proba[0, men] = fold.test.proba[1, men]
    patients = patients.assign(apoe4=np.where(np.arange(240) < 9, 2, np.arange(240) % 2))
    planted = replace(results, predictions=predictions)
    gains = subgroup_gains(build_board(planted), patients, PAIR)

    f1 = gains.query("metric == 'macro_f1'").set_index(["factor", "group"])
    women = patients.loc[patients["sex"] == "Female", "patient"]
    rows = [called(planted, method).loc[women] for method in PAIR]
    scores = [metrics.f1_score(own["label"], own["called"], average="macro") for own in rows]
    found = f1.loc["Sex", "Female"]
    assert (found.patients, found.difference) == (len(women), pytest.approx(scores[0] - scores[1]))
    assert found.ci_low > 0 and f1.loc["Sex", "Male"].difference == 0
    assert f1.loc["APOE4 alleles"].index.tolist() == ["0", "1 or 2"]


def test_a_subgroup_shows_how_many_of_its_patients_were_scored(results, board):
    number = np.arange(240)
    few = (number < 9) | ((number < 60) & (number % 3 < 2))  # 20 CN, 20 MCI and 3 DEM
    gains = subgroup_gains(board, results.patients.assign(apoe4=2 * few), PAIR)
    axes = at_attn.subgroups(results.run, gains, PAIR).figure.axes[0]
    labels = {text.get_text() for text in axes.texts}
    assert {"APOE4 alleles: 2 (n = 40 of 43)", "APOE4 alleles: 0 (n = 197)"} <= labels


def test_a_tuned_model_is_not_matched_with_an_untuned_twin():
    assert matched_pair(made_up({"at_attn+tuned": 1, PAIR[1]: 1}, 30).run) is None


def test_attention_summaries_of_a_worked_example():
    nan = np.nan
    months = np.array([[0, 6, 24], [0, nan, nan]])
    weights = np.full((2, 3, 3), nan)
    weights[0, 0], weights[0, 2], weights[1, 0, 0] = [0.2, 0.3, 0.5], [0.1, 0.8, 0.1], 1
    arrays = {"months": months, "cross_attention": weights}
    stored = [Explanation(0, 0, np.array(["a", "b"]), arrays)]
    distance = attention.by_distance(stored).set_index("group").loc[["0", "0.5", "2"]]
    assert distance["attention"].tolist() == pytest.approx([0.15, 0.15, 0.7])
    assert distance["even"].tolist() == pytest.approx([2 / 6, 1 / 6, 3 / 6])
    assert attention.by_peak_rank(stored)["attention"].tolist() == [0, 0.5, 0.5]


def test_repeats_do_not_narrow_the_attention_intervals(results):
    """A repeat holds the same patients again, so it tells nothing new about other patients."""
    once = results.explanations["at_attn"]
    thrice = [replace(one, repeat=repeat) for repeat in range(3) for one in once]
    shares = [attention.by_distance([one])["attention"][0] for one in once]
    low, high = stats.ttest_1samp(shares, 0).confidence_interval()
    for stored in (once, thrice):
        assert attention.by_distance(stored)["margin"][0] == pytest.approx((high - low) / 2)


@pytest.mark.parametrize(("power", "expected"), [(0, 1), (500, 0)])
def test_entropy_runs_from_one_visit_to_even_attention(results, board, power, expected):
    stored = []
    for one in results.explanations["at_attn"]:
        weights = one.arrays["cross_attention"]
        peak = np.fmax.reduce(weights, axis=2, keepdims=True)
        weights = np.where(np.isnan(weights), np.nan, (weights / peak) ** power)
        weights /= np.maximum(np.nansum(weights, axis=2, keepdims=True), 1)
        stored.append(replace(one, arrays=one.arrays | {"cross_attention": weights}))
    found = np.concatenate(list(attention.entropy(stored, board).values()))
    assert len(found) == (results.patients["visits"] > 1).sum()
    assert found == pytest.approx(expected)


def test_attention_over_time_counts_the_patients_still_followed(results, board):
    table = attention.over_time(results.explanations["cascade_net"], board)
    followed = (results.patients["follow_up_months"] >= 24).sum()
    last = table[table["months"] == 24]
    assert last["patients"].sum() == followed
    assert last["attention"].tolist() == pytest.approx(
        [0.4 + np.mean(24 / np.arange(100, 150, 10))] * 3
    )


def test_brain_maps_ignore_the_scale_of_a_fold_and_months_without_scans(results, board):
    stored = results.explanations["cascade_net"]
    factors = np.array([1, np.nan, 1])[:, None, None, None]
    changed = [times(one, mri_map=factors * 10**one.fold, mri_patients=[1, 0, 1]) for one in stored]
    before, after = (brain_maps(own, board, "mri") for own in (stored, changed))
    assert after.months.tolist() == [0, 24] and after.patients.tolist() == [[80, 80]] * 3
    np.testing.assert_allclose(after.maps, before.maps[:, [0, 2]], rtol=1e-4, atol=1e-20)
    assert np.unravel_index(after.maps.argmax(), after.maps.shape) == (2, 1, 16, 11, 8)


def test_an_even_brain_map_is_one_times_the_mean(results, board):
    stored = results.explanations["cascade_net"]
    brain = stored[0].arrays["mri_mean"] > 0
    even = {"mri_map": 7 * np.ones((3, 3, 1, 1, 1)) * brain}
    stored = [replace(one, arrays=one.arrays | even) for one in stored]
    assert brain_maps(stored, board, "mri").maps[..., brain] == pytest.approx(1)


def test_the_right_of_the_brain_is_drawn_on_the_side_marked_r(results, board):
    # The made-up spot lies at high x, which is the right, as volumes are stored.
    found = brain_maps(results.explanations["cascade_net"], board, "mri")
    axes = cascade.brain(results.run, "cascade_net", "mri", found).figure.axes[0]
    opacity = axes.images[1].get_array()[..., 3].max(axis=0)
    marks = {text.get_position()[0]: text.get_text() for text in axes.texts[1:]}
    for start in (0, 24):
        spot = start + opacity[start : start + 24].argmax()
        assert marks[min(marks, key=lambda x: abs(x - spot))] == "R"


@pytest.mark.parametrize("repeats", [1, 2])
def test_a_map_of_a_month_at_which_few_were_scanned_is_left_out(repeats):
    results = explained(made_up({"cascade_net": 1}, 100, ("x", "y"), repeats=repeats))
    few = {"mri_patients": np.array([[10, 2, 1], [10, 1, 0]])}  # in each of five folds
    stored = [replace(one, arrays=one.arrays | few) for one in results.explanations["cascade_net"]]
    found = brain_maps(stored, build_board(results), "mri")
    assert found.months.tolist() == [0, 12] and np.isnan(found.maps[1, 1]).all()
    panels = cascade.brain(results.run, "cascade_net", "mri", found).figure.axes[:4]
    said = [axes.texts[0].get_text() for axes in panels]
    assert said == ["n = 50", "n = 10", "n = 50", "no map: n < 10"]


def test_no_map_is_shown_of_a_few_patients():
    results = explained(made_up({"cascade_net": 3}, 21))
    stored = results.explanations["cascade_net"]
    assert brain_maps(stored, build_board(results), "mri") is None


def test_corrected_cases_are_counted_by_class_with_the_harm_too(results, board):
    full, clinical = (called(results, m).assign(right=lambda t: t.label == t.called) for m in PAIR)
    for name, size, gained, lost in corrected_counts(board, PAIR).rows:
        one, other = (own.right[own.label == name.text] for own in (full, clinical))
        expected = [80, (one & ~other).sum(), (~one & other).sum()]
        assert [size.value, gained.value, lost.value] == expected


def test_corrected_cases_say_that_they_count_one_repeat():
    results = made_up({PAIR[0]: 1.6, PAIR[1]: 0.8}, 60, repeats=2)
    assert "in the first repeat" in corrected_counts(build_board(results), PAIR).notes[0]


def test_single_cases_go_only_into_a_file_marked_as_holding_patients(results, board, tmp_path):
    path = write_cases(results, board, tmp_path)
    table = pd.read_csv(path)
    assert "PATIENTS" in path.name and table["warning"].str.contains("single patients").all()
    cases = table.iloc[:, 1:].to_numpy().tolist()
    assert [case[:2] for case in cases] == [["A", "CN"], ["B", "MCI"], ["C", "DEM"]]
    assert all(case[2] != case[1] == case[3] for case in cases)
    # The made-up weights rise with time, so the last visit comes first.
    assert all(case[5][:5] == case[4][:5] for case in cases)
    assert write_cases(replace(results, explanations={}), board, tmp_path / "none") is None


def test_no_summary_shows_the_one_patient_with_a_late_visit(results, board):
    def with_late_visit(one):
        months = np.minimum(one.arrays["months"], 24)
        if one.fold == 0:
            months[np.isfinite(months[:, 1]).argmax(), 1] = 120
        return replace(one, arrays=one.arrays | {"months": months})

    stored = {"at_attn": list(map(with_late_visit, results.explanations["at_attn"]))}
    assert attention.by_distance(stored["at_attn"]).set_index("group").patients["6+"] == 1
    section = _at_attn(replace(results, explanations=stored), board)
    assert section.numbers["attention_by_distance"]["group"].tolist() == ["0", "0.5", "1", "2"]
    entropy = np.concatenate(list(attention.entropy(stored["at_attn"], board).values()))
    lines = section.drawings[-1].figure.axes[2].lines
    drawn = np.concatenate([line.get_ydata() for line in lines]).astype(float)
    assert len(drawn) and not np.isin(drawn, entropy).any()
