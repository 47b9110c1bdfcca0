"""Predictions made elsewhere, on a run's folds.csv."""

import time
from pathlib import Path

import pandas as pd

from bench.datasets.tables.load import load_table
from bench.run.fitting import are_probabilities
from bench.store.folder import RunFolder, read_unit, writing_unit
from bench.store.records import PartRecord, RowRecord, RunRecord, UnitRecord
from methods import registry
from protocols.censoring import CENSORED, CENSORED_NAME
from protocols.errors import InputError, some_of
from protocols.hashing import fingerprint

_KEY = ["repeat", "fold", "patient"]


def import_predictions(folder: RunFolder, source: Path | pd.DataFrame, name: str | None) -> None:
    """Add a row for each method in the table, or none if anything in it is wrong."""
    run, folds = folder.read_run(), folder.read_roster().fold_table()
    where = str(source) if isinstance(source, Path) else "The DataFrame"
    table = _read(source, where, run, name)
    units = {}
    for method, rows in table.groupby("method", sort=False):
        _check_name(str(method), run)
        units[str(method)] = _results(_match(rows, folds, where), run)

    for method, results in units.items():
        content = [result.model_dump_json(exclude={"finished_ms", "files"}) for result in results]
        row = RowRecord(
            method=method,
            group="imported",
            description="Predictions made elsewhere.",
            imported=True,
            key=fingerprint(method, content),
        )
        for result in results:
            if not read_unit(unit := folder.unit(row, result.repeat, result.fold)):
                with writing_unit(unit, result):
                    pass
        run.rows[method] = row
    folder.write_run(run)


def _probability_columns(run: RunRecord) -> list[str]:
    return [f"p_{name}" for name in run.classes]


def _read(
    source: Path | pd.DataFrame, where: str, run: RunRecord, name: str | None
) -> pd.DataFrame:
    numbers = ["repeat", "fold", *_probability_columns(run)]
    texts = ["method", "patient", "role", "label"]
    try:
        table = load_table(source, numbers + texts)
    except OSError as error:
        raise InputError(f"Cannot read {where}: {error.strerror}.") from None
    needed = ["patient", *(numbers if run.repeats > 1 else numbers[1:])]
    if missing := [column for column in needed if not table.has(column)]:
        raise InputError(
            f"{where} has no column {', '.join(missing)}. Lay it out like predictions.csv."
        )
    # Our own files put an apostrophe before text that a spreadsheet would run.
    columns = {
        c: table.text(c).replace(r"^'(?=\s*[=+@-])", "", regex=True) for c in texts if table.has(c)
    }
    columns |= {column: table.numbers(column) for column in numbers if table.has(column)}
    for column, values in columns.items():
        table.refuse(values.isna(), column, "but every row needs one")
    default = name or (source.stem if isinstance(source, Path) else None)
    if not default and "method" not in columns:
        raise InputError(f"{where} has no method column, so give its row a name.")
    rows = pd.DataFrame({"repeat": 0, "method": default} | columns)
    if rows.empty or (name and rows["method"].nunique() > 1):
        raise InputError(f"{where} must hold one method's rows, or several and no --name.")
    return rows.assign(method=name) if name else rows


def _check_name(method: str, run: RunRecord) -> None:
    trained = method in run.rows and not run.rows[method].imported
    if trained or method in registry.built_in() or not registry.is_usable_name(method):
        raise InputError(
            f"Imported predictions cannot be called {method!r}. Choose another --name."
        )


def _match(rows: pd.DataFrame, folds: pd.DataFrame, where: str) -> pd.DataFrame:
    """The table's rows beside ours, which they must equal for the test and validation patients."""

    def refuse(bad: pd.DataFrame, fault: str, remedy: str = "Use this run's folds.csv.") -> None:
        if len(bad):
            places = (
                f"{r.patient} (repeat {r.repeat:g}, fold {r.fold:g})" for r in bad.itertuples()
            )
            raise InputError(f"{where}: {fault}: {some_of(list(places))}. {remedy}")

    refuse(rows[rows.duplicated(_KEY)], "these patients appear twice in a fold")
    both = folds.merge(rows, on=_KEY, how="outer", suffixes=("", "_theirs"), indicator="found")
    refuse(both[both["found"] == "right_only"], "these patients or folds are not in the run")
    given = both["found"] == "both"
    for column in ("role", "label"):
        if f"{column}_theirs" in both:
            differs = both[column].str.lower() != both[f"{column}_theirs"].str.lower()
            refuse(both[given & differs], f"the {column} differs from the run's for")
    refuse(both[given & (both["role"] == "train")], "it predicts patients in their training folds")
    absent = both[~given & (both["role"] != "train")]
    if (absent["label"] == CENSORED_NAME).all():
        remedy = (
            "Predict their risk too: Uno's C and the Kaplan-Meier curves need it. For complete "
            'cases, make a run whose protocol has conversion.censored = "drop".'
        )
        refuse(absent, "it lacks the censored patients", remedy)
    refuse(absent[absent["role"] == "test"], "it lacks the test patients")
    refuse(absent, "it lacks these validation patients, who set the threshold")
    both = both[given]
    proba = both.filter(regex="^p_").to_numpy(float)
    refuse(both[~are_probabilities(proba, 0.011)], "the probabilities do not sum to 1 for")
    return both


def _results(rows: pd.DataFrame, run: RunRecord) -> list[UnitRecord]:
    numbers = {CENSORED_NAME: CENSORED} | {name: n for n, name in enumerate(run.classes)}

    def predictions(part: pd.DataFrame) -> PartRecord:
        proba = part[_probability_columns(run)].to_numpy(float)
        return PartRecord(
            patients=part["patient"].tolist(),
            labels=part["label"].map(numbers).tolist(),
            proba=(proba / proba.sum(axis=1, keepdims=True)).tolist(),
            weights=part["weight"].tolist() if run.censored else [],
            times=list(part.get("time", [])),
            events=list(map(bool, part.get("event", []))),
        )

    return [
        UnitRecord(
            repeat=repeat,
            fold=fold,
            validation=predictions(part[part["role"] == "validation"]),
            test=predictions(part[part["role"] == "test"]),
            finished_ms=int(time.time() * 1000),
        )
        for (repeat, fold), part in rows.groupby(["repeat", "fold"])
    ]
