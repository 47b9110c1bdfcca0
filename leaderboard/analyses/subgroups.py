"""AT-Attn's gain over its clinical-only variant, by subgroup: the paper's Figure 3."""

import numpy as np
import pandas as pd

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.board import Board
from leaderboard.results import TUNED, Run
from leaderboard.statistics.bootstrap import degrees_of_freedom, resamples
from leaderboard.statistics.paired import Replicated, judge
from protocols.metrics import areas, class_scores, ranked_classes

SMALLEST_CLASS = 5
EVERYONE = "All patients"
_DRAWS = 500  # these intervals only describe, and 500 draws fix their width to about 3%


def matched_pair(run: Run) -> tuple[str, str] | None:
    """The full and the clinical-only model, both untuned or both tuned."""
    pairs = [(f"at_attn{end}", f"at_attn_clinical_only{end}") for end in ("", TUNED)]
    return next((pair for pair in pairs if set(pair) <= set(run.rows)), None)


def subgroup_gains(board: Board, patients: pd.DataFrame, pair: tuple[str, str]) -> pd.DataFrame:
    """factor, group, patients, scored, metric, difference, ci_low, ci_high."""
    predictions = board.predictions
    described = patients.set_index(patients["patient"].astype(str)).loc[predictions.ids]
    proba = np.array([predictions.pooled(method) for method in pair])
    gains = []
    for factor, groups in _factors(described, board.run).items():
        for group in groups.categories:
            members = np.asarray(groups == group)
            sizes = np.bincount(predictions.labels[members], minlength=proba.shape[3])
            # A class of one or two patients would swing a macro average by itself.
            scored = members & (sizes >= SMALLEST_CLASS)[predictions.labels]
            if scored.sum() < SMALLEST_GROUP or (members.all() and factor != EVERYONE):
                continue
            found = _gains(predictions.labels[scored], proba[:, :, scored], board.run)
            if factor != EVERYONE:
                found = found[~found["metric"].str.startswith("f1_")]
            who = {"factor": factor, "group": group, "patients": members.sum()}
            gains += [who | {"scored": scored.sum()} | row for row in found.to_dict("records")]
    return pd.DataFrame(gains)


def _factors(patients: pd.DataFrame, run: Run) -> dict[str, pd.Categorical]:
    def cut(values: pd.Series, edges: list[float], names: list[str]) -> pd.Categorical:
        return pd.Categorical(pd.cut(values, [-np.inf, *edges, np.inf], labels=names))

    diagnoses = patients["baseline_diagnosis"].replace("", np.nan)
    in_order = dict.fromkeys([*run.classes, *sorted(diagnoses.dropna().unique())])
    missing = 1 - patients["mri_visits"] / patients["visits"]
    # Rounded, because the month-24 visit seldom takes place on the day.
    years = (patients["follow_up_months"] / 12).round()
    factors = {
        EVERYONE: pd.Categorical([""] * len(patients)),
        "Baseline": pd.Categorical(diagnoses, list(in_order)),
        "Visits without MRI": cut(missing, [0, 0.5], ["none", "up to half", "over half"]),
        "Follow-up": cut(years, [2, 4], ["up to 2 years", "3 to 4 years", "5 years or more"]),
    }
    if "sex" in patients:
        factors["Sex"] = pd.Categorical(patients["sex"].astype("string").replace("", pd.NA))
    if "age" in patients:
        age = pd.to_numeric(patients["age"], errors="coerce") // 1
        factors["Age"] = cut(age, [69, 79], ["under 70", "70 to 79", "80 or over"])
    if "apoe4" in patients:
        alleles = pd.to_numeric(patients["apoe4"], errors="coerce")
        factors["APOE4 alleles"] = pd.Categorical(alleles.map({0: "0", 1: "1", 2: "2"}))
    return factors


def _gains(labels: np.ndarray, proba: np.ndarray, run: Run) -> pd.DataFrame:
    """`proba` is (the two methods, passes, patients, classes)."""

    def gain(weights: np.ndarray) -> pd.DataFrame:
        full, clinical = (
            sum(_scores(labels, one, weights, run) for one in passes) / len(passes)
            for passes in proba
        )
        return full - clinical

    observed = gain(np.ones((len(labels), 1))).iloc[0].dropna()
    draws = pd.concat(gain(weights) for weights in resamples(labels, run.seed, _DRAWS))[
        observed.index
    ]
    test = Replicated({"gains": draws.to_numpy().T}, 1, degrees_of_freedom(labels))
    judged = judge(observed.to_numpy(), test.noise("gains", np.eye(len(observed))))
    return pd.DataFrame({"metric": observed.index} | judged).drop(columns="p")


def _scores(labels: np.ndarray, proba: np.ndarray, weights: np.ndarray, run: Run) -> pd.DataFrame:
    """Macro averages run over the classes that the group holds."""
    present, ranked = np.unique(labels), ranked_classes(len(run.classes))
    focus = run.focus_label
    precision = {c: areas(proba[:, c], labels == c, weights)[1] for c in {*ranked, focus}}
    scored = [c for c in ranked if c in present] or ranked
    f1 = class_scores(labels, proba, weights)[2]
    return pd.DataFrame(
        {
            "pr_auc": np.mean([precision[c] for c in scored], axis=0),
            "macro_f1": f1[present].mean(axis=0),
            "focus_pr_auc": precision[focus],
        }
        | {f"f1_{run.classes[c]}": f1[c] for c in present}
    )
