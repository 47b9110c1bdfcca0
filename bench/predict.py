"""Applying a run's saved fold models and thresholds to another cohort."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from rich.console import Console

from bench.applying import Application, apply
from bench.cohorts import describe_imaging, traits
from bench.external import NewCohort, admit
from bench.merging import older_code
from bench.options import Compute
from bench.pool import Failure, open_pool
from bench.records import Predictions, Result
from bench.runner import by_pool, outcomes, progress_bar
from bench.sources import Sources
from bench.stored import Stored
from leaderboard.results import TUNED, Results
from methods import registry
from protocols.cohort import Cohort
from protocols.errors import InputError
from protocols.hashing import fingerprint
from protocols.metrics import pick_threshold, predicted_class
from protocols.patients import Patients
from protocols.task import Task

# For each row and fold, the probabilities of each set of patients.
Answers = dict[str, list[list[np.ndarray]]]


@dataclass(frozen=True)
class Predicted:
    """`validation` is there if the cohort has outcomes."""

    table: pd.DataFrame
    validation: Results | None
    skipped: dict[str, str]
    failed: dict[str, str]


def predict(
    stored: Stored,
    new: NewCohort,
    methods: list[str],
    reference: str | None,
    compute: Compute,
    console: Console,
) -> Predicted:
    roster, protocol = stored.store.read_roster(), stored.run.protocol
    chosen, skipped = _choose_rows(stored, methods)
    if reference not in (None, *chosen):
        raise InputError(f"--reference {reference} is not among {', '.join(chosen)}.")
    with TemporaryDirectory(prefix="bench-") as scratch:
        cohort, inputs, task = admit(new, roster, protocol, Path(scratch))
        for name, entry in list(chosen.items()):
            if reason := entry.method.lacks(inputs):
                skipped[name] = reason + (" as volumes (--images)" if roster.inputs.volumes else "")
                del chosen[name]
        if not chosen:
            reasons = "; ".join(f"{name} {why}" for name, why in skipped.items())
            raise InputError(f"None of the run's methods can predict here: {reasons}.")
        notes = [*older_code({name: stored.run.rows[name] for name in chosen}), *new.declarations]
        console.print(f"{len(inputs)} of {len(cohort.patients)} patients fit {protocol.name}.")
        for note in (*cohort.source.notes, *notes):
            console.print(note)
        parts = [inputs, *([task.data.patients] if task else [])]
        answers, failed = _apply_all(stored, chosen, parts, Path(scratch), compute, console)
        validation = _validation(stored, answers, cohort, task) if task else None
    if validation:
        run = validation.run
        run.skipped, run.failed = skipped, {name: failure.kind for name, failure in failed.items()}
        requested = [*run.rows, *run.failed, *run.skipped]
        run.reference = reference or (run.reference if run.reference in requested else requested[0])
        run.notes += notes
    table = _table(stored, answers, inputs, stored.run.simulated or cohort.source.simulated)
    return Predicted(table, validation, skipped, {n: f.message for n, f in failed.items()})


def _choose_rows(
    stored: Stored, methods: list[str]
) -> tuple[dict[str, registry.Entry], dict[str, str]]:
    """Code comes only from what is installed or named by the user, never from the run folder."""
    rows, sources = stored.run.rows, Sources()
    exact = [name for name in methods if name.endswith(TUNED) and name in rows]
    named = [rows[name].method for name in exact if rows[name].method in registry.registered()]
    others = [name for name in methods if name not in exact]
    entries = {entry.method.name: entry for entry in registry.select(others + named)}
    whole = {entry.method.name for entry in registry.select(others)} if others else set()
    if absent := [name for name in others if name in entries and name not in rows]:
        raise InputError(f"The run has no finished {', '.join(absent)}. It has {', '.join(rows)}.")

    chosen, skipped = {}, {}
    for name, row in rows.items():
        if name not in exact and row.method not in whole and "all" not in methods:
            continue
        entry = entries.get(row.method)
        if row.imported:
            skipped[name] = "was imported, so the run holds no model"
        elif entry is None:
            skipped[name] = "is your own; name it, as in --methods all,file.py:Class"
        elif row.facts.get("source") not in (None, sources.fingerprint(entry.method, True)):
            skipped[name] = "was trained with other code; run it again, or restore that code"
        else:
            chosen[name] = entry
    return chosen, skipped


def _apply_all(
    stored: Stored,
    chosen: dict[str, registry.Entry],
    parts: list[Patients],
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
            folder=stored.store.unit(stored.run.rows[name], unit.repeat, unit.fold) / "model",
            n_classes=len(stored.run.classes),
            device=compute.device,
            cache=scratch,
        )
        for name, entry in chosen.items()
        for position, unit in enumerate(stored.units[name])
    ]
    done, failed = {}, {}
    with progress_bar(console) as bar:
        progress = bar.add_task("Predicting", total=len(jobs))
        for uses_torch, phase in by_pool(jobs, lambda job: chosen[job.name].method.uses_torch):
            with open_pool(compute, parts, uses_torch) as pool:
                for job, outcome in outcomes(pool, apply, phase):
                    if isinstance(outcome, Failure):
                        failed[job.name] = outcome
                    done[job.name, job.position] = outcome
                    bar.advance(progress)
    answers = {
        name: [done[name, position] for position in range(len(stored.units[name]))]
        for name in chosen
        if name not in failed
    }
    return answers, failed


def _table(stored: Stored, answers: Answers, patients: Patients, simulated: bool) -> pd.DataFrame:
    """A row per method and patient: the mean of the fold models, and the share of them that reach
    their own threshold for 90% specificity."""
    classes, focus = stored.run.classes, stored.run.classes.index(stored.run.focus)
    tables = []
    for name, folds in answers.items():
        proba = np.array([parts[0] for parts in folds])
        thresholds = np.array([[_threshold(unit, focus)] for unit in stored.units[name]])
        mean = proba.mean(axis=0)
        columns = {"method": name, "patient": patients.ids}
        columns |= {f"p_{label}": mean[:, c] for c, label in enumerate(classes)}
        columns["predicted"] = np.array(classes)[predicted_class(mean)]
        columns["share_flagged"] = (proba[:, :, focus] >= thresholds).mean(axis=0)
        tables.append(pd.DataFrame(columns | {"simulated": simulated}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _threshold(unit: Result, focus: int) -> float:
    scores, labels = np.array(unit.validation.proba), np.array(unit.validation.labels)
    return pick_threshold(scores[:, focus], labels == focus)


def _validation(stored: Stored, answers: Answers, cohort: Cohort, task: Task) -> Results:
    """The run's results, with the new cohort as every fold's test patients."""
    trained, data = stored.run, task.data
    run = trained.model_copy(
        update={
            "external": True,
            "source": cohort.source,
            "simulated": trained.simulated or cohort.source.simulated,
            "imaging": describe_imaging(data.patients),
            "class_counts": tuple(np.bincount(data.labels, minlength=len(data.classes)).tolist()),
            "funnel": task.funnel,
            "data_fingerprint": fingerprint(data),
            "rows": {name: trained.rows[name] for name in answers},
            "notes": [
                f"The models were trained on {trained.source.name} (imaging: {trained.imaging})."
            ],
        }
    )
    units = {
        name: [
            unit.model_copy(update={"test": Predictions.of(data, parts[1])})
            for unit, parts in zip(stored.units[name], folds, strict=True)
        ]
        for name, folds in answers.items()
    }
    results = Stored(stored.store, run, units).results(explained=False)
    return replace(results, patients=pd.DataFrame(traits(task)))
