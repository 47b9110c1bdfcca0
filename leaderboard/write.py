"""Writes a run's report."""

from pathlib import Path

from leaderboard import provenance
from leaderboard.board import Board
from leaderboard.escape import spreadsheet
from leaderboard.results import Results


def write_report(results: Results, board: Board, folder: Path) -> list[Path]:
    files = []
    for name in ("scores", "comparisons", "leaderboard"):
        files.append(folder / f"{name}.csv")
        table = getattr(board, name).assign(**provenance.columns(board.run))
        table.map(spreadsheet).to_csv(files[-1], index=False)
    return files
