"""What a run found, in plain words."""

from leaderboard.board import Board
from leaderboard.statistics.paired import ALPHA, POWER
from leaderboard.statistics.verdicts import BETTER, INCONCLUSIVE, UNTESTABLE, WORSE
from leaderboard.text.controls import controls_finding, controls_warning
from leaderboard.text.hypotheses import declared_sentences, hypothesis_findings
from leaderboard.text.provenance import fate, label
from leaderboard.text.wording import (
    METRIC_NAMES,
    MISSING,
    Finding,
    about,
    count,
    estimate,
    listing,
    outcomes,
)

_IN_HEADLINE = 2  # declared comparisons
_NAMED = 8


def headline(board: Board) -> str:
    """The declared comparisons or else the verdicts, and any warning from the controls."""
    if not board.ranking:
        return "No method finished."
    answer = declared_sentences(board) or [_against_reference(board)]
    if rest := answer[_IN_HEADLINE:]:
        answer[_IN_HEADLINE:] = [f"{count(len(rest), 'more declared comparison')} below."]
    return " ".join(filter(None, [*answer, controls_warning(board)]))


def findings(board: Board) -> list[Finding]:
    declared, ablations = hypothesis_findings(board)
    if not board.ranking:
        return declared
    if board.primary.empty:
        return [*declared, _best(board), controls_finding(board), *ablations]
    tested = [_verdicts(board), _best(board), controls_finding(board), _detectable(board)]
    return [*declared, *tested, *ablations]


def references(board: Board) -> str:
    """The reference's name, with that of the tuned rows if they have another."""
    run, used = board.run, set(board.primary["reference"])
    if len(used) > 1:
        tuned = label(run, *used - {run.reference})
        return f"{label(run, run.reference)} (or, for tuned rows, {tuned})"
    return label(run, *used)


def decision_note(board: Board) -> str:
    """Which test decides, for the foot of a table."""
    return (
        f"Differences are the method minus {references(board)}, tested by the "
        f"{board.tests[0].name}. Verdicts use p adjusted for "
        f"{count(len(board.primary), 'comparison')} by the max-t step-down, at {ALPHA}. "
        f"{equivalence_note(board)} {tuning_warning(board)}"
    ).strip()


def equivalence_note(board: Board) -> str:
    return f"Equivalent means that the 95% interval, unadjusted, is within ±{board.run.margin:g}."


def tuning_warning(board: Board) -> str:
    """Says so if tuned rows of other methods meet an untuned reference."""
    rows = board.run.rows
    favoured = [
        label(board.run, name)
        for name, other in board.primary["reference"].items()
        if rows[name].trials and rows[name].method != rows[other].method
        if not (rows[other].trials or rows[other].imported)
    ]
    warning = f"The reference is not tuned, which favours {listing(favoured, _NAMED)}."
    return warning if favoured else ""


def _against_reference(board: Board) -> str:
    run, verdicts = board.run, board.primary["verdict"]
    if verdicts.empty and run.reference not in run.rows:
        return f"Nothing was tested: the reference, {run.reference}, {fate(run, run.reference)}."
    if verdicts.empty:
        state = "is shown" if run.hidden else "finished"
        return f"Only {label(run, run.reference)} {state}, so there is nothing to compare."
    if (verdicts == UNTESTABLE).all():
        return f"No difference from {references(board)} could be tested."
    better = [label(run, method) for method in verdicts.index[verdicts == BETTER]]
    who = listing(better) if len(better) < 3 else count(len(better), "method")
    verb = "are" if len(better) > 1 else "is"
    than = f"{references(board)} in {METRIC_NAMES[board.metric]}"
    return f"{who or 'No method'} {verb} distinguishably better than {than}."


def _verdicts(board: Board) -> Finding:
    run, found = board.run, board.primary
    text = [outcomes([label(run, method) for method in found.index], found["outcome"])]
    different = found["outcome"].isin([BETTER, WORSE])
    if small := (different & found["equivalent"]).sum():
        text.append(f"For {small}, the difference is real but within ±{run.margin:g}.")
    if close := ((found["outcome"] == INCONCLUSIVE) & (found["p"] < ALPHA)).sum():
        text.append(f"For {close}, p is below {ALPHA} only before adjustment.")
    if (found["outcome"] == UNTESTABLE).any():
        text.append("Not testable means unknown noise: no spread, or a class of one patient.")
    better, worse = ((found["outcome"] == outcome).sum() for outcome in (BETTER, WORSE))
    return Finding(
        f"Against {references(board)}, in {METRIC_NAMES[board.metric]}",
        f"{better} better, {worse} worse, of {len(found)}",
        " ".join([*text, tuning_warning(board)]).strip(),
    )


def _best(board: Board) -> Finding:
    run, table, metric = board.run, board.leaderboard, board.metric
    names = [label(run, method) for method in table.loc[table["could_be_best"], "method"]]
    score = estimate(*table.loc[0, [f"{metric}_{part}" for part in ("mean", "low", "high")]])
    text = [f"{names[0]} scores {score} {METRIC_NAMES[metric]}."]
    if len(table) > 1:
        who = f"one of {listing(names, _NAMED)}" if len(names) > 1 else names[0]
        text.append(f"With 95% confidence, the best of the {len(table)} shown is {who}.")
    if board.primary.empty and run.reference not in run.rows:
        text.append("No other reference is picked by score; name one with --reference.")
    elif board.primary.empty:
        text.append("Add methods with --methods.")
    figure = f"One of {len(names)} methods" if len(names) > 1 else names[0]
    return Finding("Which could be the best", figure, " ".join(text))


def _detectable(board: Board) -> Finding:
    title, primary = "What this run could detect", board.primary
    sizes = primary["detectable_holm"].dropna()
    if sizes.empty:
        return Finding(title, MISSING, "Unknown, since no difference showed its noise.")
    size = f"{sizes.median():.3f} {METRIC_NAMES[board.metric]}"
    text = f"The test has {POWER:.0%} power for a true difference of {size}."
    if len(primary) > 1:
        text = (
            f"The median comparison has {POWER:.0%} power for a true difference of {size} (range "
            f"{sizes.min():.3f} to {sizes.max():.3f}), or of {primary['detectable'].median():.3f} "
            "as the only declared comparison."
        )
    if len(needed := primary["patients_needed"].dropna()):
        only = label(board.run, needed.index[0])
        which = "the median inconclusive comparison" if len(needed) > 1 else only
        text += f" About {about(needed.median())} patients would settle {which}."
    return Finding(title, size, text)
