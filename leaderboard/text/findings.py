"""What a run found, in plain words."""

from dataclasses import dataclass

from leaderboard.board import BETTER, UNCLEAR, UNTESTABLE, WORSE, Board
from leaderboard.results import Run
from leaderboard.statistics.paired import ALPHA, POWER
from leaderboard.text.provenance import label
from leaderboard.text.wording import METRIC_NAMES, MISSING, count, listing, number

CONTROLS = {
    "last_visit": "from the latest scales and static columns alone",
    "schedule_only": "from the visit schedule, with nothing measured",
}
_NAMED = 5
_NOT_RUN = "was not run"


@dataclass(frozen=True)
class Finding:
    title: str
    figure: str
    text: str


def headline(board: Board) -> str:
    reference, verdicts = board.run.reference, board.primary["verdict"]
    if not board.ranking:
        return "No method finished."
    if reference not in board.run.rows:
        return f"Nothing was tested: the reference, {reference}, {_fate(board.run, reference)}."
    if verdicts.empty:
        return f"Only {reference} finished, so there is nothing to compare."
    if (verdicts == UNTESTABLE).all():
        return f"No difference from {reference} could be tested."
    better = _named(board, BETTER)
    who = listing(better) if len(better) < 3 else count(len(better), "method")
    verb = "are" if len(better) > 1 else "is"
    than = f"{label(board.run, reference)} in {METRIC_NAMES[board.metric]}"
    return f"{who or 'No method'} {verb} distinguishably better than {than}."


def findings(board: Board) -> list[Finding]:
    if not board.ranking:
        return []
    if board.primary.empty:
        return [_untested(board), _controls(board)]
    return [_verdicts(board), _detectable(board), _controls(board)]


def decision_note(board: Board) -> str:
    """Which test decides, for the foot of a table."""
    note = (
        f"Differences are the method minus {board.run.reference}, tested by "
        f"{board.tests[0].description}. Verdicts "
        f"use Holm's correction over {count(len(board.primary), 'comparison')} at {ALPHA}; the "
        "95% intervals are uncorrected."
    )
    if board.run.repeats > 1 and not board.run.external:
        note += f" Repeats reuse the same patients, so a p just under {ALPHA} is weak evidence."
    return note


def _named(board: Board, verdict: str) -> list[str]:
    methods = board.primary.index[board.primary["verdict"] == verdict]
    return [label(board.run, method) for method in methods]


def _verdicts(board: Board) -> Finding:
    metric = METRIC_NAMES[board.metric]
    named = {verdict: _named(board, verdict) for verdict in (BETTER, WORSE, UNCLEAR, UNTESTABLE)}
    text = [f"{v.capitalize()}: {listing(names, _NAMED)}." for v, names in named.items() if names]
    if close := ((board.primary["verdict"] == UNCLEAR) & (board.primary["p"] < ALPHA)).sum():
        text.append(f"For {close}, p is below {ALPHA} only before Holm's correction.")
    if named[UNTESTABLE]:
        text.append("Their noise is unknown: no spread, or a class of one patient.")
    figure = f"{len(named[BETTER])} better, {len(named[WORSE])} worse, of {len(board.primary)}"
    title = f"Against {label(board.run, board.run.reference)}, in {metric}"
    return Finding(title, figure, " ".join(text))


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
            "without Holm's correction."
        )
    remedy = "More patients" if board.run.external else "More patients or repeats"
    return Finding(title, size, f"{text} Smaller ones may be missed. {remedy} add power.")


def _untested(board: Board) -> Finding:
    best, run = board.leaderboard.iloc[0], board.run
    score = f"{number(best[f'{board.metric}_mean'])} {METRIC_NAMES[board.metric]}"
    remedy = "Add methods with --methods."
    if run.reference not in run.rows:
        remedy = "No other reference is picked by score; name one with --reference."
    text = f"{label(run, best['method'])} scores {score}. {remedy}"
    return Finding("Highest mean, untested", score, text)


def _controls(board: Board) -> Finding:
    run, means = board.run, board.leaderboard.set_index("method")[f"{board.metric}_mean"]
    found = {row: how for name, how in CONTROLS.items() if (row := run.find_row(name))}
    text = [f"{label(run, row)} scores {means[row]:.3f} {how}." for row, how in found.items()]
    fates = {name: _fate(run, name) for name in CONTROLS if not run.find_row(name)}
    text += [f"{name} {fate}." for name, fate in fates.items() if fate != _NOT_RUN]
    if absent := [name for name, fate in fates.items() if fate == _NOT_RUN]:
        text.append(
            f"{listing(absent)} did not run. Add `controls` to --methods to see how much of a "
            "score comes for free."
        )
    text.append(f"The highest mean is {means.iloc[0]:.3f}, by {label(run, means.index[0])}.")
    figure = " and ".join(f"{means[row]:.3f}" for row in found) or "Not run"
    return Finding("What the controls already score", figure, " ".join(text))


def _fate(run: Run, method: str) -> str:
    if method in run.failed:
        return "failed"
    return "was skipped" if method in run.skipped else _NOT_RUN
