"""The Python API: what the command line does, with DataFrames as results.

Bad input raises `protocols.errors.InputError`, before any training.

Example:
    from bench import api

    report = api.run("lr,last_visit", "paquid5fold", data="paquid.rda")
    print(report.leaderboard[["method", "roc_auc_mean"]])
"""

import html
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from bench.external.applying import check
from bench.options import Comparisons, Compute, Device, Preset, as_list, as_pairs
from bench.parallel.guard import Failure
from bench.parallel.pool import open_pool
from bench.run import pipeline
from bench.run.hypotheses import declare
from bench.run.merge import set_reference
from bench.store.folder import RunFolder
from bench.store.load import load_run
from bench.study import read_study
from bench.terminal import Terminal
from bench.views.mlflow import Tracking
from bench.views.publish import LiveViews, publish, publish_cases
from leaderboard.board import Board
from leaderboard.render import terminal
from leaderboard.results import Results
from methods import registry
from protocols.atomic import latest_version
from protocols.errors import InputError
from protocols.protocol import load_protocol

StrPath = str | Path


@dataclass(frozen=True)
class Report:
    """The tables of a run, each as in the CSV file of its name.

    Attributes:
        folder: Where the files and the page are.
        leaderboard: A row per method, best first, with each metric's mean and SD over folds.
        comparisons: Each method minus the reference, in each metric, with its test and verdict.
        scores: A row per method and fold.
        predictions: A row per method, fold and patient. This is patient data.
        skipped: Why each method that could not run or be compared is absent.
        failed: The error of each method that failed.
        hypotheses: The declared comparisons, and each ablation against its full model.
    """

    folder: Path
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame
    scores: pd.DataFrame
    predictions: pd.DataFrame
    skipped: dict[str, str]
    failed: dict[str, str]
    hypotheses: pd.DataFrame

    def __repr__(self) -> str:
        return f"<Report of {len(self.leaderboard)} rows in {self.folder}>"

    def _repr_html_(self) -> str:
        """The page, in a frame that keeps its style and script apart from the notebook's."""
        page = html.escape(latest_version(self.folder / "leaderboard.html").read_text("utf-8"))
        frame = 'sandbox="allow-scripts allow-downloads" style="width:100%;height:800px;border:0"'
        return f'<iframe {frame} srcdoc="{page}"></iframe>'


@dataclass(frozen=True)
class Prediction:
    """What a run's models say of a new cohort.

    Attributes:
        table: A row per method and patient. This is patient data.
        validation: The external validation, if the cohort has outcomes of two or more classes.
        skipped: Why each method that could not predict is absent.
        failed: The error of each method that failed.
    """

    table: pd.DataFrame
    validation: Report | None
    skipped: dict[str, str]
    failed: dict[str, str]


def run(
    methods: Any = None,
    protocol: StrPath | None = None,
    *,
    study: StrPath | Mapping[str, Any] | None = None,
    data: StrPath | pd.DataFrame | None = None,
    description: StrPath | Mapping[str, Any] | None = None,
    images: StrPath | None = None,
    out: StrPath | None = None,
    preset: Preset | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    reference: str | None = None,
    compare: Comparisons | None = None,
    margin: float | None = None,
    settings: Mapping[str, Any] | None = None,
    trials: int | None = None,
    refit: str | Sequence[str] | None = None,
    importance: str | Sequence[str] | None = None,
    jobs: int | None = None,
    device: Device | None = None,
    scheduler: str | None = None,
    allow_long: bool | None = None,
    quiet: bool = False,
) -> Report:
    """Train methods on shared folds and write the leaderboard: `bench run` and `bench tune`.

    Finished fits in the run folder are reused, so the same call resumes an interrupted run.

    Args:
        methods: By default `all`. Names, groups and `file.py:Class`, as a list or separated by
            commas. A list can also hold `Method` subclasses and scikit-learn estimators, and a
            dict gives each of them a name.
        protocol: A built-in protocol's name, or a TOML file. By default `adni5fold`.
        study: A study file, or its content as a dict. The other arguments take precedence.
        data: A table, a cohort.toml, a folder or a DataFrame. By default, the simulated cohort.
        description: For a DataFrame of no known cohort, a cohort.toml or its content as a dict.
        images: A folder of preprocessed scans that belong to `data`.
        out: The run folder. By default, one under `runs/`.
        preset: `paper` or `quick`. By default `paper` with `data`, else `quick`.
        repeats: Repeats of the cross-validation. By default the folder's, or 1.
        seed: The seed of the folds and of every fit. By default 0.
        reference: The row that the others are tested against. The folder remembers it.
        compare: Hypotheses, each `"A,B"` or a pair, for A minus B. The folder remembers them.
        margin: The largest difference that counts as none. By default the folder's, or 0.01.
        settings: Changes by `METHOD.SETTING`, where METHOD can also be a group or `all`.
        trials: Also tune each method, with this many Optuna trials in each fold.
        refit: Rows or groups to fit anew, though the folder has their results.
        importance: Rows or groups for which to measure how much each input matters.
        jobs: Worker processes. By default one a core, or one a GPU.
        device: Where the networks run: `auto`, `cpu` or `cuda`.
        scheduler: The address of a Dask scheduler, to run on a cluster.
        allow_long: Accept work that is estimated to take over a day.
        quiet: Print nothing.

    Returns:
        The folder's tables. `failed` lists only this call's failures.

    Example:
        api.run("lr,xgb", "paquid5fold", data="paquid.rda", settings={"xgb.max_depth": 3})
    """
    asked = read_study(
        study,
        methods=methods,
        protocol=protocol,
        data=data,
        description=description,
        images=images,
        out=out,
        preset=preset,
        repeats=repeats,
        seed=seed,
        reference=reference,
        compare=compare,
        margin=margin,
        set=settings,
        trials=trials,
        refit=refit,
        importance=importance,
        jobs=jobs,
        device=device,
        scheduler=scheduler,
        allow_long=allow_long,
    )
    rules, console = load_protocol(asked.protocol or "adni5fold"), Terminal(quiet)
    store = RunFolder(asked.out or pipeline.default_folder(asked, rules))
    with store.locked(), closing(Tracking(store, console)) as tracking:
        failures = pipeline.train(asked, rules, store, console, LiveViews(store, tracking, console))
        loaded = load_run(store)
        results, board = publish(loaded, loaded, tracking, console, rebuild=False)
    failed = {name: f"{failure.kind}: {failure.message}" for name, failure in failures.items()}
    return _show(store.root, results, board, failed, console)


def report(
    folder: StrPath,
    *,
    reference: str | None = None,
    compare: Comparisons = (),
    margin: float | None = None,
    methods: str | Sequence[str] = "all",
    cases: bool = False,
    quiet: bool = False,
) -> Report:
    """Rebuild a run's tables and page, with no training: `bench report`.

    Args:
        folder: The folder of a run.
        reference: A new row to test the others against. The folder remembers it.
        compare: Hypotheses, each `"A,B"` or a pair, for A minus B. The folder remembers them.
        margin: The largest difference that counts as none. By default the folder's, or 0.01.
        methods: Show only these rows and groups, beside the reference and any declared rows.
        cases: Also write the corrected cases, which are single patients, to a file marked so.
        quiet: Print nothing.

    Example:
        api.report("runs/paquid5fold-paquid", reference="last_visit")
    """
    store, console = _existing(folder), Terminal(quiet)
    with store.locked(), closing(Tracking(store, console)) as tracking:
        store.read_roster()
        record = store.read_run()
        if reference is not None:
            set_reference(record, reference)
        declare(record, as_pairs(compare), margin, seen=record.rows)
        loaded = load_run(store, record)
        if record.rows and not any(store.root.glob("units/*/r*")):
            raise InputError(
                f"{store.root} has no finished fit in units/, so nothing was changed. Restore "
                "units/, or repeat your `bench run` command."
            )
        shown = loaded.subset(as_list(methods))
        if reference or compare or margin:
            store.write_run(record)
        results, board = publish(loaded, shown, tracking, console, rebuild=True)
        if cases:
            publish_cases(results, board, store.root, console)
    return _show(store.root, results, board, results.run.failed, console)


def import_predictions(
    folder: StrPath,
    predictions: StrPath | pd.DataFrame,
    *,
    name: str | None = None,
    quiet: bool = False,
) -> Report:
    """Add predictions that were made elsewhere on the run's folds.csv: `bench import`.

    Args:
        folder: The folder of a run.
        predictions: A table laid out like predictions.csv, for validation and test patients.
        name: The row's name. By default the table's `method` column, or the file's name.
        quiet: Print nothing.

    Example:
        api.import_predictions("runs/paquid5fold-paquid", "theirs.csv", name="their_model")
    """
    from bench.external.import_predictions import import_predictions as add_rows

    store = _existing(folder)
    with store.locked():
        add_rows(store, _source(predictions), name)
    return report(folder, quiet=quiet)


def predict(
    folder: StrPath,
    data: StrPath | pd.DataFrame,
    out: StrPath,
    *,
    description: StrPath | Mapping[str, Any] | None = None,
    methods: Any = "all",
    images: StrPath | None = None,
    reference: str | None = None,
    different_people: bool = False,
    same_units: bool = False,
    jobs: int | None = None,
    device: Device = "auto",
    quiet: bool = False,
) -> Prediction:
    """Apply a run's saved models to a new cohort: `bench predict`.

    Args:
        folder: The folder of a run.
        data: The new cohort, with or without diagnoses.
        out: The CSV file to write. With outcomes, a leaderboard goes into OUT-validation beside it.
        description: For a DataFrame of no known cohort, a cohort.toml or its content as a dict.
        methods: The rows to apply. A method of your own must be named, as in `run`.
        images: A folder of preprocessed scans that belong to `data`.
        reference: The row that the others are tested against. By default, the run's.
        different_people: The two cohorts share ids, but not patients.
        same_units: Values far from the training cohort's are real, and not in other units.
        jobs: Worker processes.
        device: Where the networks run: `auto`, `cpu` or `cuda`.
        quiet: Print nothing.

    Example:
        api.predict("runs/adni5fold-ADNIMERGE", "other/cohort.toml", "other.csv").validation
    """
    from bench.external.conform import NewCohort
    from bench.external.output import check_free, validation_folder, write_predictions
    from bench.external.predict import predict as apply_models

    loaded, out, console = load_run(_existing(folder)), Path(out), Terminal(quiet)
    check_free(out)
    new = NewCohort(_source(data), _path(images), different_people, same_units, description)
    found = apply_models(loaded, new, methods, reference, Compute(jobs, device), console)
    for name, reason in found.failed.items():
        console.print(f"{name} failed: {reason}")
    if found.table.empty:
        return Prediction(found.table, None, found.skipped, found.failed)

    validation = None
    board = write_predictions(found.table, found.validation, out)
    if found.validation and board:
        validation = _show(validation_folder(out), found.validation, board, found.failed, console)
    else:
        console.print(f"There is no leaderboard: {found.why_no_validation}.")
        for name, reason in found.skipped.items():
            console.print(f"Skipped: {name} {reason}.")
    console.print(f"Predictions: {out}")
    return Prediction(found.table, validation, found.skipped, found.failed)


def compare(
    folders: Sequence[StrPath],
    out: StrPath,
    *,
    reference: str | None = None,
    metric: str | None = None,
    same_patients: Sequence[Sequence[StrPath]] = (),
    quiet: bool = False,
) -> pd.DataFrame:
    """Put runs on several cohorts, protocols or horizons into one leaderboard: `bench compare`.

    Args:
        folders: The folders of two or more runs.
        out: The folder to write the leaderboard into.
        reference: The row that the others are tested against. By default, a run's own.
        metric: By default the runs' primary metric, or ROC-AUC if they differ in it.
        same_patients: Groups of `folders` that share patients under other ids.
        quiet: Print nothing.

    Returns:
        A row per method: its scores, its mean rank, and its pooled difference from the reference.

    Example:
        api.compare(["runs/paquid5fold-paquid", "runs/paquid-conversion-paquid"], "both")
    """
    from bench.views.compare import compare_runs, write_into

    overlap = [list(map(Path, group)) for group in same_patients]
    across = compare_runs(list(map(Path, folders)), reference, metric, overlap)
    write_into(Path(out), across, Terminal(quiet))
    return across.leaderboard


def check_method(methods: Any) -> pd.DataFrame:
    """Run the conformance checks on made-up cohorts: `bench check-method`.

    Args:
        methods: Names, groups and `file.py:Class`, as in `run`.

    Returns:
        A row per method and check, with `passed` and a `message`.

    Example:
        assert api.check_method("my.py:MyNet")["passed"].all()
    """
    rows = []
    registry.forget_files()
    for entry in registry.select(as_list(methods)):
        with open_pool(Compute(jobs=1, device="cpu"), None, entry.method.uses_torch) as pool:
            checks = pool.submit(check, entry.locator).result()
        if isinstance(checks, Failure):
            checks = [("runs", False, f"{checks.kind}: {checks.message}")]
        rows += [(entry.method.name, *found) for found in checks]
    return pd.DataFrame(rows, columns=["method", "check", "passed", "message"])


def _show(
    folder: Path, results: Results, board: Board, failed: dict[str, str], console: Console
) -> Report:
    terminal.show(board, console)
    console.print(f"Report: {latest_version(folder / 'leaderboard.html')}")
    predictions = results.predictions.table(results.run.classes)
    tables = board.leaderboard, board.comparisons, board.scores, predictions
    return Report(folder, *tables, results.run.skipped, failed, board.hypotheses)


def _existing(folder: StrPath) -> RunFolder:
    store = RunFolder(Path(folder))
    store.read_run()
    return store


def _source(given: StrPath | pd.DataFrame) -> Path | pd.DataFrame:
    return given if isinstance(given, pd.DataFrame) else Path(given)


def _path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)
