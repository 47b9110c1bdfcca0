"""Applying a run's saved fold models and thresholds to another cohort."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from rich.console import Console

from bench.external.applying import Application, apply
from bench.external.conform import NewCohort, read_new_cohort
from bench.external.saved_rows import choose_rows
from bench.options import Compute
from bench.parallel.guard import Failure
from bench.parallel.pool import open_pool, outcomes, removed_if_killed
from bench.run.cohort import describe_cohort
from bench.run.merge import older_code
from bench.run.traits import characteristics, traits
from bench.store.load import LoadedRun, stack, to_results
from bench.store.records import PartRecord, UnitRecord
from bench.terminal import progress_bar
from leaderboard.results import Results, Run
from methods import registry
from protocols.code import CodeReader
from protocols.errors import InputError
from protocols.metrics import pick_threshold, predicted_class
from protocols.patients import Patients
from protocols.task import Task

# For each row and fold, the probabilities of each set of patients.
Answers = dict[str, list[list[np.ndarray]]]


@dataclass(frozen=True)
class Applied:
    """The table of predictions and, if the cohort has outcomes, the external validation."""

    table: pd.DataFrame
    validation: Results | None
    skipped: dict[str, str]
    failed: dict[str, str]
    why_no_validation: str


def predict(
    loaded: LoadedRun,
    new: NewCohort,
    methods: Any,
    reference: str | None,
    compute: Compute,
    console: Console,
) -> Applied:
    roster, protocol, reader = loaded.folder.read_roster(), loaded.run.protocol, CodeReader()
    chosen, skipped = choose_rows(loaded, methods, reader)
    if reference not in (None, *chosen):
        raise InputError(f"--reference {reference} is not among {', '.join(chosen)}.")
    with TemporaryDirectory(prefix="bench-") as scratch, removed_if_killed(Path(scratch)):
        found = read_new_cohort(new, roster, protocol, Path(scratch))
        cohort, inputs, task, rows = found.cohort, found.patients, found.task, loaded.record.rows
        parts = {w: found.without(w) for w in {rows[name].withheld for name in chosen}}
        for name, entry in list(chosen.items()):
            if reason := entry.method.lacks(parts[rows[name].withheld][0]):
                skipped[name] = reason + (" as volumes (--images)" if roster.inputs.volumes else "")
                del chosen[name]
        if not chosen:
            reasons = "; ".join(f"{name} {why}" for name, why in skipped.items())
            raise InputError(f"None of the run's methods can predict here: {reasons}.")
        notes = [
            *older_code({name: rows[name] for name in chosen}, reader),
            *new.declarations,
        ]
        console.print(f"{len(inputs)} of {len(cohort.patients)} patients fit {protocol.name}.")
        for note in (*cohort.source.notes, *notes):
            console.print(note)
        answers, failed = _apply_all(loaded, chosen, parts, Path(scratch), compute, console)
        validation = None
        if task:
            absent = {"skipped": skipped, "failed": {n: f.kind for n, f in failed.items()}}
            run = _external_run(loaded.results().run, task, list(answers), absent, reference, notes)
            validation = _validation(loaded, run, answers, task)
    table = _table(loaded, answers, inputs, loaded.run.simulated or cohort.source.simulated)
    return Applied(
        table, validation, skipped, {n: f.message for n, f in failed.items()}, found.why_no_task
    )


def _apply_all(
    loaded: LoadedRun,
    chosen: dict[str, registry.Entry],
    parts: dict[tuple[str, ...], list[Patients]],
    scratch: Path,
    compute: Compute,
    console: Console,
) -> tuple[Answers, dict[str, Failure]]:
    jobs = [
        Application(
            name=name,
            position=position,
            locator=entry.locator,
            settings=unit.settings,
            folder=loaded.folder.unit(loaded.record.rows[name], unit.repeat, unit.fold),
            n_classes=len(loaded.run.classes),
            device=compute.device,
            cache=scratch,
            withheld=loaded.record.rows[name].withheld,
        )
        for name, entry in chosen.items()
        for position, unit in enumerate(loaded.units[name])
    ]
    done, failed = {}, {}
    with progress_bar(console, "Predicting", len(jobs), len(jobs)) as advance:
        for uses_torch in {bool(entry.method.uses_torch) for entry in chosen.values()}:
            phase = [job for job in jobs if bool(chosen[job.name].method.uses_torch) == uses_torch]
            with open_pool(compute, parts, uses_torch) as pool:
                for job, outcome in outcomes(pool, apply, phase):
                    if isinstance(outcome, Failure):
                        failed[job.name] = outcome
                    done[job.name, job.position] = outcome
                    advance(1)
    answers = {
        name: [done[name, position] for position in range(len(loaded.units[name]))]
        for name in chosen
        if name not in failed
    }
    return answers, failed


def _table(
    loaded: LoadedRun, answers: Answers, patients: Patients, simulated: bool
) -> pd.DataFrame:
    """A row per method and patient: the mean of the fold models, and the share of them that reach
    their own threshold for 90% specificity."""
    classes, focus = loaded.run.classes, loaded.run.classes.index(loaded.run.focus)
    tables = []
    for name, folds in answers.items():
        proba = np.array([parts[0] for parts in folds])
        thresholds = np.array([[_threshold(unit, focus)] for unit in loaded.units[name]])
        mean = proba.mean(axis=0)
        columns = {"method": name, "patient": patients.ids}
        columns |= {f"p_{label}": mean[:, c] for c, label in enumerate(classes)}
        columns["predicted"] = np.array(classes)[predicted_class(mean)]
        columns["share_flagged"] = (proba[:, :, focus] >= thresholds).mean(axis=0)
        tables.append(pd.DataFrame(columns | {"simulated": simulated}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _threshold(unit: UnitRecord, focus: int) -> float:
    part = stack([unit.validation])
    return pick_threshold(part.proba[0, :, focus], part.labels == focus, part.weights)


def _external_run(
    trained: Run,
    task: Task,
    methods: list[str],
    absent: dict[str, dict[str, str]],
    reference: str | None,
    notes: list[str],
) -> Run:
    """The training run's design, with the new cohort's patients."""
    requested = [*methods, *absent["failed"], *absent["skipped"]]
    keeps_tuned = not reference and {trained.reference, trained.tuned_reference} <= set(methods)
    origin = f"The models were trained on {trained.source.name} (imaging: {trained.imaging})."
    changes = {
        "external": True,
        "simulated": trained.simulated or task.cohort.source.simulated,
        "rows": {name: trained.rows[name] for name in methods},
        "reference": reference
        or (trained.reference if trained.reference in requested else requested[0]),
        "tuned_reference": trained.tuned_reference if keeps_tuned else None,
        "notes": [origin, *notes],
    }
    return Run.model_validate(dict(trained) | describe_cohort(task) | absent | changes)


def _validation(loaded: LoadedRun, run: Run, answers: Answers, task: Task) -> Results:
    """Every fold model is tested on the whole new cohort, at its own validation threshold."""
    units = {
        name: [
            unit.model_copy(update={"test": PartRecord.of(task.data, parts[1])})
            for unit, parts in zip(loaded.units[name], folds, strict=True)
        ]
        for name, folds in answers.items()
    }
    results = to_results(run, units, pd.DataFrame(traits(task)))
    return replace(results, characteristics=characteristics(task))
