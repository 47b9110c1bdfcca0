"""Reading a run folder into what the leaderboard takes."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from bench.store.dependencies import changed_files
from bench.store.folder import RunFolder, read_importance, read_unit
from bench.store.records import PartRecord, RunRecord, UnitRecord, shareable
from leaderboard.analyses.mechanisms import with_inactive_marked
from leaderboard.predictions import Part, Predictions
from leaderboard.results import TUNED, UNIT, Explanation, Results, Run
from protocols.censoring import FollowUp
from protocols.errors import InputError, some_of
from protocols.hashing import fingerprint
from protocols.protocol import Conversion


@dataclass(frozen=True)
class LoadedRun:
    """`record` is run.json, whole. `run` and `units` hold only the rows that can be compared."""

    folder: RunFolder
    record: RunRecord
    run: Run
    units: dict[str, list[UnitRecord]]

    @property
    def state(self) -> str:
        """Changes whenever the report or MLflow should."""
        finished = [unit.finished_ms for units in self.units.values() for unit in units]
        disturbed = [len(self._disturbed(name)) for name in self.units]
        return fingerprint(
            self.run.model_dump_json(), finished, disturbed, version("dementia-bench")
        )

    def partial(self, pending: Collection[str]) -> Self:
        """Marked as the state of a run whose `pending` rows are still training."""
        done, skipped = len(self.units), dict.fromkeys(pending, "is still training")
        note = (
            f"PARTIAL: {done} of {done + len(pending)} rows have finished. Verdicts will change as "
            "more comparisons join"
        )
        changes = {"notes": [note, *self.run.notes], "skipped": self.run.skipped | skipped}
        return replace(self, run=self.run.model_copy(update=changes))

    def subset(self, names: list[str]) -> Self:
        """Only these rows and groups, with the reference and the rows of declared comparisons."""
        run = self.run
        answers = {n: {"all", n, n.removesuffix(TUNED), row.group} for n, row in run.rows.items()}
        if unknown := [name for name in names if not any(name in a for a in answers.values())]:
            raise InputError(
                f"--methods: the run has no finished {', '.join(unknown)}. "
                f"It has {', '.join(answers)}."
            )
        kept = {name for name in answers if answers[name] & set(names)}
        kept |= {name for h in run.hypotheses for name in (h.method, h.reference)}
        tuned = run.tuned_reference if any(name.endswith(TUNED) for name in kept) else None
        rows = {n: row for n, row in run.rows.items() if n in kept or n in (run.reference, tuned)}
        changes = {
            "rows": rows,
            "hidden": [n for n in run.rows if n not in rows],
            "tuned_reference": tuned,
        }
        units = {name: self.units[name] for name in rows}
        return replace(self, run=run.model_copy(update=changes), units=units)

    def results(self) -> Results:
        roster = self.folder.read_roster()
        results = to_results(self.run, self.units, pd.DataFrame(roster.traits))
        results = replace(results, characteristics=pd.DataFrame(roster.characteristics))
        explained = {name: found for name in self.units if (found := self._explanations(name))}
        disturbed = {name: proba for name in self.units if (proba := self._disturbed(name))}
        return with_inactive_marked(replace(results, explanations=explained, disturbed=disturbed))

    def _disturbed(self, name: str) -> list[np.ndarray]:
        row, units = self.record.rows[name], self.units[name]
        paths = [self.folder.importance(row, u.repeat, u.fold) for u in units if row.disturbances]
        found = [proba for proba in map(read_importance, paths) if proba is not None]
        return found if len(found) == len(units) else []

    def _explanations(self, name: str) -> list[Explanation]:
        found = []
        for unit in self.units[name]:
            folder = self.folder.unit(self.record.rows[name], unit.repeat, unit.fold)
            if (path := folder / "explanation.safetensors").exists():
                patients = np.array(unit.test.patients)
                found.append(Explanation(unit.repeat, unit.fold, patients, load_file(path)))
        return found


def load_run(folder: RunFolder, record: RunRecord | None = None) -> LoadedRun:
    record, units = record or folder.read_run(), {}
    places = list(product(range(record.repeats), range(record.protocol.folds)))
    skipped = dict(record.skipped)
    for name, row in record.rows.items():
        found = [unit for place in places if (unit := read_unit(folder.unit(row, *place)))]
        if changed := changed_files(folder.dependencies(row)):
            skipped[name] = f"is out of date, since {some_of(changed)} changed; run it again"
        elif len(found) < len(places):
            remedy = "import" if row.imported else "run"
            skipped[name] = f"has {len(found)} of {len(places)} folds; {remedy} it again to finish"
        elif row.preset != record.preset and not row.imported:
            skipped[name] = f"ran under the {row.preset} preset; run it again under this one"
        else:
            units[name] = found
    devices = {unit.device for row in units.values() for unit in row} - {"", "cpu"}
    tuned = record.reference + TUNED
    run = record.view(
        units,
        skipped=skipped,
        hardware=", ".join([record.hardware, *sorted(devices)]),
        spaces={name: _spaces(row[0]) for name, row in units.items() if row[0].space},
        choices={name: [*map(_choices, row)] for name, row in units.items() if _choices(row[0])},
        tuned_reference=tuned if tuned in units and not record.chosen_reference else None,
    )
    return LoadedRun(folder, record, run, units)


def _choices(unit: UnitRecord) -> dict[str, Any]:
    return shareable({name: unit.settings[name] for name in unit.space}) | unit.choices


def _spaces(unit: UnitRecord) -> dict[str, str]:
    def in_words(
        choices: Any = (), low: float = 0, high: float = 0, log: bool = False, **_: Any
    ) -> str:
        listed = [str(shareable({"": choice})[""]) for choice in choices]
        return ", ".join(listed) or f"{low:g} to {high:g}{', log scale' * log}"

    return {name: in_words(**json.loads(space)["attributes"]) for name, space in unit.space.items()}


def to_results(run: Run, units: Mapping[str, list[UnitRecord]], patients: pd.DataFrame) -> Results:
    """The results of these rows, each of which has the same folds."""
    parts = {
        (fold[0].repeat, fold[0].fold): (
            stack([unit.validation for unit in fold], run.protocol.conversion),
            stack([unit.test for unit in fold], run.protocol.conversion),
        )
        for fold in zip(*units.values(), strict=True)
    }
    placed = [((name, u.repeat, u.fold), u) for name, row in units.items() for u in row]
    fits = [(*place, unit.fit_seconds) for place, unit in placed]
    points = [(*place, *point) for place, unit in placed for point in unit.curve]
    return Results(
        run,
        Predictions.of(list(units), parts),
        pd.DataFrame(fits, columns=[*UNIT, "fit_seconds"]),
        pd.DataFrame(points, columns=[*UNIT, "step", "metric", "value"]),
        patients,
    )


def stack(parts: list[PartRecord], rule: Conversion | None = None) -> Part:
    """Several methods' predictions for one role of one fold."""
    first = parts[0]
    if any((part.patients, part.labels) != (first.patients, first.labels) for part in parts):
        raise InputError("The run's rows hold different patients in one fold. Restore its units/.")
    proba = np.array([part.proba for part in parts])
    if not np.isfinite(proba).all():
        raise InputError("The run holds blank or infinite probabilities. Restore its units/.")
    weights, follow_up = np.array(first.weights) if first.weights else None, None
    if rule and first.times:
        times, events = np.array(first.times), np.array(first.events)
        follow_up = FollowUp(times, events, rule.landmark, rule.horizon)
    return Part(np.array(first.patients), np.array(first.labels), proba, weights, follow_up)
