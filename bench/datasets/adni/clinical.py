"""The values that each of ADNI's clinical tables contributes to a visit."""

from collections.abc import Callable

import pandas as pd

from bench.datasets.adni.columns import RAVLT_ITEMS, ravlt_scores, read_measure, read_stage
from bench.datasets.adni.download import ADAS
from bench.datasets.notes import Notes
from bench.datasets.tables.table import TextTable, plain

_PHASE = ("PHASE", "COLPROT", "ProtocolID")
_STAGE = {"1": 0, "2": 1, "3": 2}
# Older downloads have a column for each phase. ADNIGO and ADNI2 coded the change of stage.
_DIAGNOSES = {
    "DIAGNOSIS": _STAGE,
    "DXCHANGE": {"1": 0, "7": 0, "9": 0, "2": 1, "4": 1, "8": 1, "3": 2, "5": 2, "6": 2},
    "DXCURREN": _STAGE,
}
_ADAS_TOTALS = {"ADAS11": ("TOTSCORE", "TOTAL11"), "ADAS13": ("TOTAL13", "TOTALMOD")}
COLUMNS = (
    *_PHASE,
    *_DIAGNOSES,
    *(column for columns in _ADAS_TOTALS.values() for column in columns),
    *RAVLT_ITEMS,
    *("RGCONDCT", "VISTYPE"),
)


def _registry(table: TextTable, notes: Notes) -> pd.DataFrame:
    kind = table.convert("VISTYPE", plain)
    phase = table.convert(table.first_of(*_PHASE), plain)
    missed = (
        table.convert("RGCONDCT", plain).isin(("0", "no"))
        | kind.isin(("4", "not done"))
        | ((kind == "3") & phase.isin(("adnigo", "adni2")))
        | table.dates(table.first_of("EXAMDATE", "VISDATE")).isna()
    )
    notes.tally("Registry rows of visits that did not take place, left out", missed.sum())
    return pd.DataFrame({"conducted": pd.Series(1.0, missed.index).mask(missed)})


def _diagnoses(table: TextTable, notes: Notes) -> pd.DataFrame:
    table.require(table.first_of(*_DIAGNOSES))
    stages = pd.DataFrame({name: read_stage(table, name, c) for name, c in _DIAGNOSES.items()})
    stage = stages.bfill(axis=1).iloc[:, 0]
    notes.tally("Rows of DXSUM without a diagnosis, left out", stage.isna().sum())
    return pd.DataFrame({"diagnosis": stage})


def _adas(table: TextTable, notes: Notes) -> pd.DataFrame:
    table.require(*(table.first_of(*columns) for columns in _ADAS_TOTALS.values()))
    scores = pd.DataFrame()
    for name, (now, older) in _ADAS_TOTALS.items():
        current = read_measure(table, name, notes, now)
        scores[name] = current.fillna(read_measure(table, name, notes, older))
    return scores


def _ravlt(table: TextTable, notes: Notes) -> pd.DataFrame:
    table.require(*RAVLT_ITEMS)
    items = pd.DataFrame({name: read_measure(table, name, notes) for name in RAVLT_ITEMS})
    return ravlt_scores(items)


# The table with the most reliable visit dates comes first.
READERS: dict[str, Callable[[TextTable, Notes], pd.DataFrame]] = {
    "REGISTRY": _registry,
    "DXSUM": _diagnoses,
    **dict.fromkeys(ADAS, _adas),
    "NEUROBAT": _ravlt,
}
