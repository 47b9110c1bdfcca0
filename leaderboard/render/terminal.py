"""The leaderboard on a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from leaderboard.board import Board
from leaderboard.statistics.verdicts import BETTER, EQUIVALENT, INCONCLUSIVE, UNTESTABLE, WORSE
from leaderboard.tables.main import REFERENCE, leaderboard
from leaderboard.text import provenance
from leaderboard.text.escape import plain
from leaderboard.text.findings import decision_note, findings, headline

_SHORT = {EQUIVALENT: "equiv.", INCONCLUSIVE: "inconc.", UNTESTABLE: "n.t.", REFERENCE: "ref."}
_STYLES = {BETTER: "bold blue", WORSE: "yellow", REFERENCE: "bold"}
_FIRST_WIDTH, _P_WIDTH, _METRIC_WIDTH = 84, 8, 15


def show(board: Board, console: Console) -> None:
    def say(text: str, style: str = "") -> None:
        console.print(Text(plain(text), style))

    run = board.run
    say(provenance.stamp(run), "bold" if run.simulated else "")
    if board.ranking:
        console.print(_table(board, console.width))
    say(headline(board), "bold")
    for finding in findings(board):
        say(f"{finding.title}. {finding.text}")
    console.print()
    if not board.primary.empty:
        say(decision_note(board), "dim")
    for note in provenance.notes(run):
        say(note)


def _table(board: Board, width: int) -> Table:
    """The adjusted p, then as many of the other metrics as the terminal has room for."""
    spare = width - _FIRST_WIDTH + _METRIC_WIDTH * 3 * board.primary.empty
    room = max(spare - _P_WIDTH, 0) // (_METRIC_WIDTH + 7 * board.run.external)
    p_values = ["p_adjusted"] * (spare >= _P_WIDTH)
    source = leaderboard(board, board.other_metrics[:room], p_values, full=False)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for position, title in enumerate(source.header):
        table.add_column(Text(plain(title)), overflow="fold", no_wrap=position > 0)
    run = board.run  # names in place of labels, since options take names
    names = {provenance.label(run, name): name + provenance.marks(run, name) for name in run.rows}
    for row in source.rows:
        texts = [_SHORT.get(cell.tone) or names.get(cell.text, cell.text) for cell in row]
        styles = [_STYLES.get(cell.tone, "") for cell in row]
        table.add_row(*map(Text, map(plain, texts), styles))
    return table
