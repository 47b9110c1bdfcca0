"""Writes the files of `bench compare`. No file holds a patient's id or row."""

from pathlib import Path
from types import SimpleNamespace

from rich import box
from rich.console import Console
from rich.table import Column
from rich.table import Table as Grid

from leaderboard.across_runs import AcrossRuns
from leaderboard.render.formats import ENVIRONMENTS
from leaderboard.tables.across_runs import headline, tables
from leaderboard.tables.main import Table
from leaderboard.text.escape import plain, write_csv
from leaderboard.text.provenance import SIMULATED


def write_comparison(across: AcrossRuns, folder: Path) -> None:
    """Write the leaderboard in each format and every run's differences."""
    write_csv(across.leaderboard, folder / "leaderboard.csv")
    write_csv(across.differences.assign(simulated=across.simulated), folder / "differences.csv")
    values = {
        "headline": headline(across),
        "tables": tables(across),
        "run": SimpleNamespace(simulated=across.simulated),
        "stamp": SIMULATED * across.simulated,
        "notes": [],
    }
    for suffix, environment in ENVIRONMENTS.items():
        text = environment.get_template(f"across_runs{suffix}").render(values)
        (folder / f"leaderboard{suffix}").write_text(text, "utf-8")


def show_tables(shown: list[Table], console: Console) -> None:
    for table in shown:
        columns = (Column(plain(title), overflow="fold") for title in table.header)
        grid = Grid(*columns, title=plain(table.title), box=box.SIMPLE_HEAD, pad_edge=False)
        for row in table.rows:
            grid.add_row(*(plain(cell.text) for cell in row))
        console.print(grid)
