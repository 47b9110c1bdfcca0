"""Setting aside what a new report would otherwise destroy."""

import shutil
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd

from bench.store.folder import read_unit, slug
from bench.store.load import LoadedRun
from leaderboard.results import UNIT
from leaderboard.text.escape import spreadsheet
from protocols.atomic import REPORT_LEDGER, written_files
from protocols.errors import some_of
from protocols.hashing import file_digest


def keep_lost_predictions(loaded: LoadedRun) -> Iterator[str]:
    """Where units are gone, predictions.csv is their last copy."""
    table, folder, rows = loaded.folder.root / "predictions.csv", loaded.folder, loaded.record.rows
    absent = {spreadsheet(name): rows[name] for name in rows.keys() - loaded.units.keys()}
    if not (absent and written_files(folder.root, REPORT_LEDGER).get(table.name)):
        return
    fits, lost = pd.read_csv(table, dtype={"method": str}).query("role == 'test'"), set()
    for (name, repeat, fold), own in fits[fits["method"].isin(absent)].groupby(UNIT):
        # They may be those of an earlier setting, whose units are under another key.
        pattern = f"units/{slug(absent[name].method)}-*/r{repeat}f{fold}"
        stored = [unit.test.proba for unit in map(read_unit, folder.root.glob(pattern)) if unit]
        if not any(np.allclose(proba, own.filter(regex="^p_")) for proba in stored):
            lost.add(name)
    if lost:
        copy = shutil.copy(table, _unused(table.with_name("predictions-earlier.csv")))
        yield f"units/ lacks fits of {some_of(sorted(lost))}. Their predictions are kept in {copy}."


def keep_unrecorded(root: Path, drafts: Path) -> Iterator[str]:
    """Without a ledger, as in format 1, any view may have been edited. So all are set aside."""
    if written_files(root, REPORT_LEDGER):
        return
    names = [file.relative_to(drafts) for file in drafts.rglob("*") if file.is_file()]
    old = [
        name
        for name in [*names, Path("report/corrected_cases.tex")]
        if file_digest(root / name) not in (None, file_digest(drafts / name))
    ]
    aside = _unused(root / "report-earlier")
    for name in old:
        (aside / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).replace(aside / name)
    if old:
        yield f"The earlier report, with any edits, is now in {aside}. It can hold patients."


def _unused(path: Path) -> Path:
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(candidate for candidate in chain([path], numbered) if not candidate.exists())
