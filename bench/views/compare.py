"""`bench compare`: several run folders in one leaderboard."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from rich.console import Console

from bench.store.folder import RunFolder
from bench.store.load import LoadedRun, load_run
from bench.store.records import Roster
from leaderboard.across_runs import AcrossRuns
from leaderboard.board import Board, build_board
from leaderboard.render.across_runs import show_tables, write_comparison
from leaderboard.tables.across_runs import headline, tables
from leaderboard.text.escape import plain
from leaderboard.text.provenance import SIMULATED
from protocols.atomic import (
    REPORT_LEDGER,
    latest_version,
    remove_leftovers,
    replace_unless_edited,
    scratch_beside,
)
from protocols.duplicates import share_patients
from protocols.errors import InputError


def compare_runs(
    folders: Sequence[Path],
    reference: str | None,
    metric: str | None,
    overlap: Sequence[Sequence[Path]],
) -> AcrossRuns:
    """`overlap` lists the runs that the user knows to share patients."""
    paths = [folder.resolve() for folder in folders]
    if len(set(paths)) < max(len(paths), 2):
        raise InputError("Name two or more run folders, each once.")
    runs = [load_run(RunFolder(folder)) for folder in folders]
    boards = dict(zip(_names(paths), (build_board(run.results()) for run in runs), strict=True))
    cohorts = np.arange(len(runs))
    for one, other in _sharing(runs, paths, overlap):
        cohorts[cohorts == cohorts[other]] = cohorts[one]
    numbers = np.unique(cohorts, return_inverse=True)[1] + 1
    return AcrossRuns(boards, numbers, _metric(boards, metric), _reference(boards, reference))


def write_into(out: Path, across: AcrossRuns, console: Console) -> None:
    if out.is_file() or RunFolder(out).has_run():
        raise InputError(f"--out {out} is a file or a run's folder. Name a new folder.")
    remove_leftovers(out / "views")
    with scratch_beside(out / "views") as drafts:
        write_comparison(across, drafts)
        kept = replace_unless_edited(drafts, out, REPORT_LEDGER)
    show_tables(tables(across), console)
    for line in (SIMULATED * across.simulated, headline(across), *kept):
        console.print(plain(line))
    console.print(f"Report: {latest_version(out / 'leaderboard.html')}")


def _names(paths: list[Path]) -> list[str]:
    """The folders' names, with as many parents as it takes to tell them apart."""
    depth = next(d for d in range(1, 999) if len({p.parts[-d:] for p in paths}) == len(paths))
    return ["/".join(path.parts[-depth:]) for path in paths]


def _sharing(
    runs: list[LoadedRun], paths: list[Path], declared: Sequence[Sequence[Path]]
) -> list[tuple[int, int]]:
    rosters = [run.folder.read_roster() for run in runs]
    pairs = [
        (a, b) for a, b in combinations(range(len(runs)), 2) if _overlap(rosters[a], rosters[b])
    ]
    for group in declared:
        if len(group) < 2 or any(path.resolve() not in paths for path in group):
            listed = ",".join(map(str, group))
            raise InputError(f"--same-patients {listed}: name two or more of the compared folders.")
        pairs += combinations([paths.index(path.resolve()) for path in group], 2)
    return pairs


def _overlap(one: Roster, other: Roster) -> bool:
    """Shared ids count unless the ages show other people, and so do shared records."""
    both = pd.DataFrame(one.traits).merge(pd.DataFrame(other.traits), on="patient")
    # Age bands, which are text, show nothing. Ages at one baseline can be rounded differently.
    ages = both.reindex(columns=["age_x", "age_y"]).apply(pd.to_numeric, errors="coerce")
    differs = (ages["age_x"] - ages["age_y"]).abs() >= 1
    same_ids = (~differs).sum() > len(both) / 2
    return bool(same_ids) or share_patients(one.histories, other.histories)


def _metric(boards: dict[str, Board], wanted: str | None) -> str:
    primary = {board.metric for board in boards.values()}
    metric = wanted or (primary.pop() if len(primary) == 1 else "roc_auc")
    for name, board in boards.items():
        if metric not in board.metrics:
            raise InputError(f"{name} has no metric {metric}. It has {', '.join(board.metrics)}.")
    return metric


def _reference(boards: dict[str, Board], wanted: str | None) -> str:
    """The user's, else a run's own that all have, else the first shared row: never by score."""
    runs = [board.run for board in boards.values()]
    shared = [name for name in runs[0].rows if all(name in run.rows for run in runs)]
    if not shared:
        raise InputError("These runs have no finished row in common. Run the same methods in each.")
    if wanted not in (None, *shared):
        raise InputError(f"--reference {wanted} is not in every run. All have {', '.join(shared)}.")
    return wanted or next((run.reference for run in runs if run.reference in shared), shared[0])
