"""Whether each mechanism of a trained model was at work, so that its ablation tested something."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from leaderboard.analyses.convergence import to_best_epoch
from leaderboard.results import Explanation, Results
from protocols.metrics import weighted_scores

# Below these, a mechanism is inactive: the mean change in probability when it is switched off,
# and a loss term's share of the gradient.
LEAST_CHANGE, LEAST_SHARE = 0.02, 0.01


@dataclass(frozen=True)
class Mechanism:
    """`ablations` are the methods that test it."""

    title: str
    ablations: tuple[str, ...] = ()


# By the name under which a fit stores it: an array `without_<name>`, or a term of the loss.
MECHANISMS = {
    "cross_attention": Mechanism("cross-attention"),
    "time_bias": Mechanism("time bias", ("at_attn_no_time_bias", "at_attn_decay_bias")),
    "learned_tau": Mechanism("learned τ", ("at_attn_fixed_tau",)),
    "times": Mechanism("visit times", ("at_attn_shuffled_time",)),
    "change_and_time": Mechanism("Change-and-Time", ("at_attn_no_change_time",)),
    "shortcut": Mechanism("shortcut", ("at_attn_no_shortcut",)),
    "gate": Mechanism("gate", ("at_attn_no_gate",)),
    "static": Mechanism("static branch", ("at_attn_no_static",)),
    "mri": Mechanism("MRI", ("at_attn_clinical_only",)),
    "ode": Mechanism("ODE", ("cascade_no_alignment",)),
    "reconstruction": Mechanism("reconstruction loss"),
    "counterfactual": Mechanism(
        "counterfactual loss", ("cascade_no_counterfactual", "cascade_l1_attention")
    ),
    "l1": Mechanism("L1 penalty", ("cascade_l1_attention",)),
}
_MEASURES = ["probability_change", "score_change", "weight", "loss_share", "gradient_share"]


def mechanisms(results: Results) -> pd.DataFrame:
    """A line for each row and mechanism that was measured, with means over folds."""
    lines = [*_switches(results), *_loss_terms(results)]
    table = pd.DataFrame(lines, columns=["method", "mechanism", *_MEASURES, "learned"])
    # A hesitant model's probabilities all move little, even where its ranking changes.
    matters = table["score_change"].abs() >= results.run.margin
    unused = (table["probability_change"] < LEAST_CHANGE) & ~matters
    order = {row: place for place, row in enumerate(results.run.rows)}
    return table.assign(active=~(unused | (table["gradient_share"] < LEAST_SHARE))).sort_values(
        "method", key=lambda rows: rows.map(order), kind="stable", ignore_index=True
    )


def with_inactive_marked(results: Results) -> Results:
    """The results, whose run names the ablations of mechanisms that were inactive."""
    rows, inactive = results.run.rows, {}
    for method, name in mechanisms(results).query("not active")[["method", "mechanism"]].to_numpy():
        for ablation, row in rows.items():
            if row.method in MECHANISMS[name].ablations and method in (ablation, row.ablation_of):
                inactive[ablation] = MECHANISMS[name].title
    return replace(results, run=results.run.model_copy(update={"inactive": inactive}))


def _switches(results: Results) -> Iterator[dict[str, object]]:
    for method, folds in results.explanations.items():
        for name in MECHANISMS:
            key = f"without_{name}"
            if changes := [_changes(results, one, key) for one in folds if key in one.arrays]:
                means = pd.DataFrame(changes).mean()
                yield {
                    "method": method,
                    "mechanism": name,
                    "learned": _learned(folds, name),
                    **means,
                }


def _changes(results: Results, one: Explanation, key: str) -> dict[str, float]:
    """From one fold's own test predictions to those in the array `key`."""
    (test,) = (
        f.test for f in results.predictions.folds if (f.repeat, f.number) == (one.repeat, one.fold)
    )
    without, full = one.arrays[key], one.arrays["probabilities"]
    after, before = (
        weighted_scores(test.labels, proba, test.weights[:, None])[
            results.run.protocol.primary_metric
        ]
        for proba in (without, full)
    )
    distance = np.abs(without - full).sum(axis=1).mean() / 2
    return {"probability_change": distance, "score_change": (after - before).item()}


def _loss_terms(results: Results) -> Iterator[dict[str, object]]:
    weighed = results.curves.loc[results.curves["metric"] == "gradient_share_task", "method"]
    for method in weighed.unique():
        epochs = to_best_epoch(results, method)
        for name in MECHANISMS:
            if f"gradient_share_{name}" in epochs:
                weight = epochs[f"weight_{name}"]
                measures = {
                    "weight": weight,
                    "loss_share": weight * epochs[f"train_{name}"] / epochs["train_loss"],
                    "gradient_share": epochs[f"gradient_share_{name}"],
                }
                means = pd.DataFrame(measures).groupby(["repeat", "fold"]).mean().mean()
                yield {"method": method, "mechanism": name, **means}


def _stored(folds: list[Explanation], array: str) -> np.ndarray:
    """The numbers of an array, from the folds that have it, in one flat list."""
    parts = [one.arrays[array].ravel() for one in folds if array in one.arrays]
    return np.concatenate([np.empty(0), *parts])


def _learned(folds: list[Explanation], name: str) -> str:
    if name == "learned_tau" and len(taus := _stored(folds, "tau_years")):
        return f"{np.median(taus):.1f} years ({taus.min():.1f} to {taus.max():.1f})"
    if name == "gate" and np.isfinite(gates := _stored(folds, "gate")).any():
        return f"{np.nanmean(gates):.2f} ± {np.nanstd(gates):.2f}"
    return ""
