"""How metrics, numbers and lists are written, the same everywhere."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, isnan

from leaderboard.statistics.verdicts import OUTCOMES

MISSING = "\N{EN DASH}"
METRIC_NAMES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "roc_auc": "ROC-AUC",
    "pr_auc": "PR-AUC",
    "sens_at_90spe": "Sens@90Spe",
    "achieved_spe": "Achieved Spe",
    "balanced_accuracy": "Balanced accuracy",
    "log_loss": "Log loss",
    "brier": "Brier",
    "ece": "ECE",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "c_index": "Uno's C",
}
METRIC_NOTES = {
    "roc_auc": "the area under the ROC curve, which is 0.5 by chance",
    "pr_auc": "the area under the precision-recall curve",
    "sens_at_90spe": "the sensitivity at the threshold with 90% specificity on validation patients",
    "achieved_spe": "the specificity that this threshold then had on the test patients",
    "c_index": "how often the patient who converts earlier has the higher risk, up to the horizon",
    "brier": "the mean squared error of the probabilities; lower is better",
    "log_loss": "minus the mean log probability of the true class; lower is better",
    "ece": "the expected calibration error, the mean gap between confidence and accuracy in ten "
    "bins; lower is better",
}


@dataclass(frozen=True)
class Finding:
    """One part of the report's answer. `figure` is its gist, in a few words."""

    title: str
    figure: str
    text: str


def glossary(metrics: Iterable[str]) -> list[str]:
    """A sentence for each of these metrics whose name does not explain it."""
    return [f"{METRIC_NAMES[m]} is {METRIC_NOTES[m]}." for m in metrics if m in METRIC_NOTES]


def number(value: float, form: str = ".3f") -> str:
    return MISSING if isnan(value) else format(value, form)


def spread(mean: float, sd: float, form: str = ".3f") -> str:
    return number(mean, form) if isnan(sd) else f"{mean:{form}} ± {sd:{form}}"


def interval(difference: float, low: float, high: float) -> str:
    return number(difference, "+.3f") + ("" if isnan(low) else f" [{low:+.3f}, {high:+.3f}]")


def estimate(score: float, low: float, high: float) -> str:
    return number(score) + ("" if isnan(low) else f" [{low:.3f}, {high:.3f}]")


def about(amount: float) -> str:
    """Rounded up to two significant digits."""
    step = 10 ** max(len(str(ceil(amount))) - 2, 0)
    return f"{ceil(amount / step) * step:,}"


def outcomes(names: Sequence[str], found: Iterable[str]) -> str:
    """Names by outcome, as in "Better: a and b. Inconclusive: c."."""
    pairs = list(zip(names, found, strict=True))
    groups = {kind: [name for name, own in pairs if own == kind] for kind in OUTCOMES}
    return " ".join(f"{k.capitalize()}: {listing(own, 5)}." for k, own in groups.items() if own)


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p)


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listing(items: Sequence[str], limit: int | None = None) -> str:
    if limit and len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def sentence(text: str) -> str:
    return text.rstrip(". \n") + "."
