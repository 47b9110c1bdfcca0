"""The one table about single patients, which is written only on request."""

from pathlib import Path

from leaderboard.analyses.cases import corrected_cases
from leaderboard.analyses.subgroups import matched_pair
from leaderboard.board import Board
from leaderboard.results import Results
from leaderboard.text import provenance
from leaderboard.text.escape import write_csv

CASES_FILE = "corrected_cases.PATIENTS.csv"
_WARNING = "Holds single patients. Do not share unless your data agreement allows it."


def write_cases(results: Results, board: Board, folder: Path) -> Path | None:
    """Write AT-Attn's Table IV into `folder`, or return None if the run has no such cases."""
    pair = matched_pair(board.run)
    if not pair or (cases := corrected_cases(results, board, pair)).empty:
        return None
    cases.insert(0, "warning", _WARNING)
    write_csv(cases.assign(**provenance.columns(board.run)), folder / CASES_FILE)
    return folder / CASES_FILE
