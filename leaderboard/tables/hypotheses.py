"""The tables of declared comparisons and of ablations."""

from leaderboard.board import ABLATIONS, DECLARED, Board
from leaderboard.tables.main import Cell, Table, comparison_cells, needed_cell
from leaderboard.text.findings import equivalence_note
from leaderboard.text.hypotheses import family_note, unequal_inputs
from leaderboard.text.provenance import label
from leaderboard.text.wording import METRIC_NAMES

_TITLES = {DECLARED: "Declared comparisons", ABLATIONS: "Ablations against their full models"}


def hypotheses_table(board: Board, family: str) -> Table:
    """One family in the ranking metric. It has no rows if the run has no such comparisons."""
    header = ["Method", "Against", "Difference [95% CI]", "p", "p adj.", "Verdict"]
    header += ["Patients needed", *["Declared"] * (family == DECLARED)]
    rows = []
    for _, found in board.primary_hypotheses(family).iterrows():
        names = [Cell(label(board.run, found[side])) for side in ("method", "reference")]
        rows.append([*names, *comparison_cells(found, ["p", "p_adjusted"]), needed_cell(found)])
        if family == DECLARED:
            rows[-1].append(Cell("in advance" if found["in_advance"] else "after the results"))
    notes = [
        f"Differences in {METRIC_NAMES[board.metric]}, tested by the {board.tests[0].name}.",
        family_note(board, family),
        equivalence_note(board),
        *(unequal_inputs(board) if family == DECLARED else []),
    ]
    return Table(family, _TITLES[family], header, rows, notes)
