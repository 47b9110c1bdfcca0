"""The declared comparisons and the ablations, in words."""

import pandas as pd

from leaderboard.board import ABLATIONS, DECLARED, Board
from leaderboard.statistics.verdicts import BETTER, EQUIVALENT, INCONCLUSIVE, UNTESTED, WORSE
from leaderboard.text.inputs import inequality
from leaderboard.text.provenance import fate, label
from leaderboard.text.wording import (
    METRIC_NAMES,
    Finding,
    about,
    count,
    interval,
    listing,
    outcomes,
)


def declared_sentences(board: Board) -> list[str]:
    """Each declared comparison's result, in the user's order and direction."""
    return [_sentence(board, found) for _, found in board.primary_hypotheses(DECLARED).iterrows()]


def unequal_inputs(board: Board) -> list[str]:
    """A sentence for each declared comparison whose rows may have read different inputs."""
    run = board.run
    pairs = [(one.method, one.reference) for one in run.hypotheses]
    said = {pair: text for pair in pairs if (text := inequality(run, pair))}
    if len(pairs) == 1:
        return list(said.values())
    return [
        f"For {label(run, a)} against {label(run, b)}, {text[0].lower()}{text[1:]}"
        for (a, b), text in said.items()
    ]


def timing(board: Board) -> str:
    """Which comparisons were declared before their results existed."""
    run, hypotheses = board.run, board.run.hypotheses
    late = [
        f"{label(run, one.method)} against {label(run, one.reference)}"
        for one in hypotheses
        if not one.in_advance
    ]
    if not late:
        return "Declared before the results were known."
    others = " The rest were declared in advance." * (len(late) < len(hypotheses))
    return f"Declared after the results were known, and so exploratory: {listing(late)}.{others}"


def hypothesis_findings(board: Board) -> tuple[list[Finding], list[Finding]]:
    """The finding on the declared comparisons, and that on the ablations; each may be absent."""
    declared, ablations = [], []
    if len(found := board.primary_hypotheses(DECLARED)):
        text = " ".join([*declared_sentences(board), *unequal_inputs(board), timing(board)])
        declared.append(Finding("Declared comparisons", _tally(found), text))
    if len(found := board.primary_hypotheses(ABLATIONS)):
        text = outcomes([label(board.run, name) for name in found["method"]], found["outcome"])
        ablations.append(Finding("Ablations against their full models", _tally(found), text))
    return declared, ablations


def family_note(board: Board, name: str) -> str:
    """How one family of hypotheses was corrected."""
    size = count(len(board.primary_hypotheses(name)), "comparison")
    what = "The declared comparisons" if name == DECLARED else "Ablations against their full models"
    return f"{what} form a family of their own, of {size}."


def _tally(found: pd.DataFrame) -> str:
    counts = found["outcome"].value_counts(sort=False)
    return ", ".join(f"{amount} {outcome}" for outcome, amount in counts.items())


def _sentence(board: Board, found: pd.Series) -> str:
    run, metric, outcome = board.run, METRIC_NAMES[board.metric], found["outcome"]
    pair = found["method"], found["reference"]
    first, second = (label(run, name) for name in pair)
    difference, low, high = found[["difference", "ci_low", "ci_high"]]
    if outcome in (BETTER, WORSE):
        near, far = sorted([abs(low), abs(high)])
        small = f", which is within the margin of {run.margin:g}" * bool(found["equivalent"])
        size = f"{abs(difference):.3f} {metric} (95% CI {near:.3f} to {far:.3f})"
        return f"{first} is {outcome} than {second} by {size}{small}."
    if outcome == UNTESTED:
        reasons = [f"{name} {fate(run, name)}" for name in pair if name not in run.rows]
        return f"{first} against {second} was not tested: {listing(reasons)}."
    size = interval(difference, low, high)
    if outcome == EQUIVALENT:
        return f"{first} is equivalent to {second} within {run.margin:g} {metric}: {size}."
    remedy = ""
    if outcome == INCONCLUSIVE and pd.notna(needed := found["patients_needed"]):
        remedy = f" About {about(needed)} patients would settle it."
    return f"{first} against {second} is {outcome}: {size} {metric}.{remedy}"
