"""What the controls say about the leaders' scores."""

from leaderboard.analyses.controls import CONTROLS, UNMEASURED, control_rows, explaining_controls
from leaderboard.board import Board
from leaderboard.text.provenance import NOT_RUN, fate, label
from leaderboard.text.wording import Finding, listing, p_value


def controls_warning(board: Board) -> str:
    """For the headline: a control that explains the leaders and is unbeaten or measures nothing."""
    run, controls = board.run, control_rows(board)
    for one in explaining_controls(board):
        if not one.beaten or controls[one.control] in UNMEASURED:
            return f"The control {label(run, one.control)} explains most of the leaders' score."
    return ""


def controls_finding(board: Board) -> Finding:
    run, means, controls = board.run, board.means[board.metric], control_rows(board)
    explained = explaining_controls(board)
    text = [
        f"{label(run, row)} scores {means[row]:.3f} from {CONTROLS[name]} alone."
        for row, name in controls.items()
    ]
    best = board.ranking[0]
    text.append(f"The highest mean is {means[best]:.3f}, by {label(run, best)}.")
    if explained:
        shares = [f"{label(run, one.control)} ({min(one.share, 1):.0%})" for one in explained]
        p = p_value(max(one.p for one in explained))
        bound = " or less" if len(shares) > 1 and not p.startswith("<") else ""
        text.append(
            f"Most of the gain of {label(run, explained[0].leader)} over chance is explained by "
            f"{listing(shares)}; p for more than half is {p}{bound}."
        )
        unbeaten = [label(run, one.control) for one in explained if not one.beaten]
        text += [f"No method is shown to be better than {listing(unbeaten)}."] * bool(unbeaten)
    fates = {name: fate(run, name) for name in CONTROLS if name not in controls.values()}
    text += [f"{name} {what}." for name, what in fates.items() if what != NOT_RUN]
    if absent := [name for name, what in fates.items() if what == NOT_RUN]:
        text.append(f"{listing(absent)} did not run; add `controls` to --methods.")
    figure = f"Up to {means[next(iter(controls))]:.3f}" if controls else "None shown"
    return Finding("What the controls already score", figure, " ".join(text))
