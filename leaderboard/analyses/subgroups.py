"""AT-Attn's gain over its clinical-only variant, by subgroup: the paper's Figure 3."""

import numpy as np
import pandas as pd

from leaderboard.analyses import SMALLEST_CLASS, SMALLEST_GROUP
from leaderboard.analyses.groups import EVERYONE, factors
from leaderboard.analyses.subsets import is_followed
from leaderboard.board import Board
from leaderboard.results import TUNED, Run
from leaderboard.statistics.bootstrap import degrees_of_freedom, resamples
from leaderboard.statistics.paired import Replicated, judge
from protocols.metrics import areas, class_scores, ranked_classes

_FACTORS = (
    EVERYONE,
    "Sex",
    "Age",
    "APOE4 alleles",
    "Baseline",
    "Visits without MRI",
    "Follow-up",
    "Input history",
)
_DRAWS = 500  # these intervals only describe, and 500 draws fix their width to about 3%


def matched_pair(run: Run) -> tuple[str, str] | None:
    """The full and the clinical-only model, both untuned or both tuned."""
    pairs = [(f"at_attn{end}", f"at_attn_clinical_only{end}") for end in ("", TUNED)]
    return next((pair for pair in pairs if set(pair) <= set(run.rows)), None)


def subgroup_gains(board: Board, patients: pd.DataFrame, pair: tuple[str, str]) -> pd.DataFrame:
    """factor, group, patients, scored, metric, difference, ci_low, ci_high, method, reference."""
    predictions = board.predictions
    proba = np.array([predictions.pooled(method) for method in pair])
    gains = []
    for factor, groups in factors(board, patients).items():
        for group in groups.categories if factor in _FACTORS else ():
            members = np.asarray(groups == group)
            known = members & predictions.known
            sizes = np.bincount(predictions.labels[known], minlength=proba.shape[3])
            scored = known & (sizes >= SMALLEST_CLASS)[predictions.labels]
            if scored.sum() < SMALLEST_GROUP or not is_followed(board, members):
                continue
            follow_up = predictions.follow_up
            weights = follow_up.take(members).weights() if follow_up else None
            censoring = np.ones(scored.sum()) if weights is None else weights[scored[members]]
            found = _gains(predictions.labels[scored], proba[:, :, scored], censoring, board.run)
            if factor != EVERYONE:
                found = found[~found["metric"].str.startswith("f1_")]
            who = {"factor": factor, "group": group, "patients": members.sum()}
            gains += [who | {"scored": scored.sum()} | row for row in found.to_dict("records")]
    return pd.DataFrame(gains).assign(method=pair[0], reference=pair[1])


def _gains(labels: np.ndarray, proba: np.ndarray, censoring: np.ndarray, run: Run) -> pd.DataFrame:
    """`proba` is (the two methods, passes, patients, classes)."""

    def gain(draws: np.ndarray) -> pd.DataFrame:
        weights = draws * censoring[:, None]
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
