"""The Python API: what the command line does, with DataFrames as results."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console

from bench.external.applying import check
from bench.options import Compute, Device, Preset, Request
from bench.parallel.guard import Failure
from bench.parallel.pool import open_pool
from bench.run import pipeline
from bench.run.merge import set_reference
from bench.store.folder import RunFolder
from bench.store.load import load_run
from bench.views.publish import publish
from leaderboard.board import Board, build_board
from leaderboard.render import terminal
from leaderboard.results import Results
from leaderboard.text.escape import write_csv
from methods import registry
from protocols.atomic import atomically
from protocols.errors import InputError
from protocols.protocol import load_protocol

StrPath = str | Path


@dataclass(frozen=True)
class Report:
    """The tables of a run folder. `skipped` and `failed` give a reason for each absent method."""

    folder: Path
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame
    scores: pd.DataFrame
    predictions: pd.DataFrame
    skipped: dict[str, str]
    failed: dict[str, str]


@dataclass(frozen=True)
class Prediction:
    """A row per method and patient and, if the cohort has outcomes, an external validation."""

    table: pd.DataFrame
    validation: Report | None
    skipped: dict[str, str]
    failed: dict[str, str]


def run(
    methods: str | Sequence[str] = "all",
    protocol: StrPath = "adni5fold",
    *,
    data: StrPath | None = None,
    images: StrPath | None = None,
    out: StrPath | None = None,
    preset: Preset | None = None,
    repeats: int | None = None,
    seed: int = 0,
    reference: str | None = None,
    settings: Mapping[str, Any] | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    device: Device = "auto",
    scheduler: str | None = None,
    allow_long: bool = False,
    quiet: bool = False,
) -> Report:
    """`bench run`, or with `trials`, `bench tune`. `settings` is like `{"xgb.max_depth": 3}`.

    Bad input raises `InputError`. The report's `failed` lists this call's failures only.
    """
    request = Request(
        methods=_names(methods),
        data=_path(data),
        images=_path(images),
        preset=preset,
        repeats=repeats,
        seed=seed,
        reference=reference,
        settings=settings or {},
        trials=trials,
    )
    compute = Compute(jobs, device, scheduler, allow_long)
    rules, console = load_protocol(protocol), _console(quiet)
    store = RunFolder(_path(out) or pipeline.default_folder(request, rules))
    with store.locked():
        failures = pipeline.train(request, rules, compute, store, console)
        results, board = publish(store, console)
    failed = {name: f"{failure.kind}: {failure.message}" for name, failure in failures.items()}
    return _show(store.root, results, board, failed, console)


def report(folder: StrPath, *, reference: str | None = None, quiet: bool = False) -> Report:
    """`bench report`: rebuild every table and the page, with no training."""
    store, console = _existing(folder), _console(quiet)
    with store.locked():
        if reference is not None:
            recorded = store.read_run()
            set_reference(recorded, reference)
            store.write_run(recorded)
        results, board = publish(store, console, rebuild=True)
    return _show(store.root, results, board, results.run.failed, console)


def import_predictions(
    folder: StrPath, predictions: StrPath, *, name: str | None = None, quiet: bool = False
) -> Report:
    """`bench import`: add predictions made elsewhere, on the run's folds.csv."""
    from bench.external.import_predictions import import_predictions as add_rows

    store = _existing(folder)
    with store.locked():
        add_rows(store, Path(predictions), name)
    return report(folder, quiet=quiet)


def predict(
    folder: StrPath,
    data: StrPath,
    out: StrPath,
    *,
    methods: str | Sequence[str] = "all",
    images: StrPath | None = None,
    reference: str | None = None,
    different_people: bool = False,
    same_units: bool = False,
    jobs: int | None = None,
    device: Device = "auto",
    quiet: bool = False,
) -> Prediction:
    """`bench predict`: write `out`, and with outcomes the folder OUT-validation beside it."""
    from bench.external.conform import NewCohort
    from bench.external.predict import predict as apply_models
    from leaderboard.render.write import write_report

    loaded, out, console = load_run(_existing(folder)), Path(out), _console(quiet)
    report_folder = out.parent / f"{out.stem}-validation"
    for target in (out, report_folder):
        if target.exists():
            raise InputError(f"{target} exists. Remove it, or choose another --out.")
    nearest = next(filter(Path.exists, out.resolve().parents))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"Cannot write in {nearest}. Choose another --out.")
    new = NewCohort(Path(data), _path(images), different_people, same_units)
    found = apply_models(loaded, new, _names(methods), reference, Compute(jobs, device), console)
    for name, reason in found.failed.items():
        console.print(f"{name} failed: {reason}")
    if found.table.empty:
        return Prediction(found.table, None, found.skipped, found.failed)

    validation = None
    with atomically(out) as table_draft:
        write_csv(found.table, table_draft)
        if results := found.validation:
            board = build_board(results)
            with atomically(report_folder) as draft:
                draft.mkdir()
                write_report(results, board, draft)
                table = results.predictions.table(results.run.classes)
                write_csv(table.query("role == 'test'"), draft / "predictions.csv")
    if results:
        validation = _show(report_folder, results, board, found.failed, console)
    else:
        console.print("There is no leaderboard, which needs diagnoses of two or more classes.")
        for name, reason in found.skipped.items():
            console.print(f"Skipped: {name} {reason}.")
    console.print(f"Predictions: {out}")
    return Prediction(found.table, validation, found.skipped, found.failed)


def check_method(methods: str | Sequence[str]) -> pd.DataFrame:
    """`bench check-method`: a row per method and check, with `passed` and a `message`."""
    rows = []
    for entry in registry.select(_names(methods)):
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
    console.print(f"Report: {folder / 'leaderboard.html'}")
    predictions = results.predictions.table(results.run.classes)
    tables = board.leaderboard, board.comparisons, board.scores, predictions
    return Report(folder, *tables, results.run.skipped, failed)


def _existing(folder: StrPath) -> RunFolder:
    store = RunFolder(Path(folder))
    store.read_run()
    return store


def _console(quiet: bool) -> Console:
    return Console(quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)


def _names(methods: str | Sequence[str]) -> list[str]:
    names = methods.split(",") if isinstance(methods, str) else methods
    return [name.strip() for name in names if name.strip()]


def _path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)
