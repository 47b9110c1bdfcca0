"""Reading a run folder into what the leaderboard takes."""

from dataclasses import dataclass
from importlib.metadata import version
from itertools import product

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from bench.store.folder import RunFolder
from bench.store.records import PartRecord, RunRecord, UnitRecord
from leaderboard.predictions import Part, Predictions
from leaderboard.results import UNIT, Explanation, Results, Run
from protocols.errors import InputError
from protocols.hashing import fingerprint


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
        return fingerprint(self.run.model_dump_json(), finished, version("dementia-bench"))

    def results(self) -> Results:
        methods = list(self.units)
        parts = {
            (units[0].repeat, units[0].fold): (
                stack([unit.validation for unit in units]),
                stack([unit.test for unit in units]),
            )
            for units in zip(*self.units.values(), strict=True)
        }
        return Results(
            self.run,
            Predictions.of(methods, parts),
            *self.training(methods),
            patients=pd.DataFrame(self.folder.read_roster().traits),
            explanations={name: found for name in methods if (found := self._explanations(name))},
        )

    def training(self, methods: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The fit times and the learning curves of these rows."""
        units = [((name, u.repeat, u.fold), u) for name in methods for u in self.units[name]]
        fits = [(*place, unit.fit_seconds) for place, unit in units]
        points = [(*place, *point) for place, unit in units for point in unit.curve]
        return (
            pd.DataFrame(fits, columns=[*UNIT, "fit_seconds"]),
            pd.DataFrame(points, columns=[*UNIT, "step", "metric", "value"]),
        )

    def _explanations(self, name: str) -> list[Explanation]:
        found = []
        for unit in self.units[name]:
            folder = self.folder.unit(self.record.rows[name], unit.repeat, unit.fold)
            if (path := folder / "explanation.safetensors").exists():
                patients = np.array(unit.test.patients)
                found.append(Explanation(unit.repeat, unit.fold, patients, load_file(path)))
        return found


def load_run(folder: RunFolder) -> LoadedRun:
    record, units = folder.read_run(), {}
    places = list(product(range(record.repeats), range(record.protocol.folds)))
    skipped = dict(record.skipped)
    for name, row in record.rows.items():
        done = sum(folder.unit(row, *place).exists() for place in places)
        if done < len(places):
            remedy = "import" if row.imported else "run"
            skipped[name] = f"has {done} of {len(places)} folds; {remedy} it again to finish"
        elif row.preset != record.preset and not row.imported:
            skipped[name] = f"ran under the {row.preset} preset; run it again under this one"
        else:
            units[name] = [folder.read_unit(row, *place) for place in places]
    devices = {unit.device for row in units.values() for unit in row} - {"", "cpu"}
    shown = {
        "rows": {name: record.rows[name].model_dump() for name in units},
        "skipped": skipped,
        "hardware": ", ".join([record.hardware, *sorted(devices)]),
    }
    return LoadedRun(folder, record, Run.model_validate(dict(record) | shown), units)


def stack(parts: list[PartRecord]) -> Part:
    """Several methods' predictions for one role of one fold."""
    first = parts[0]
    if any((part.patients, part.labels) != (first.patients, first.labels) for part in parts):
        raise InputError("The run's rows hold different patients in one fold. Restore its units/.")
    proba = np.array([part.proba for part in parts])
    if not np.isfinite(proba).all():
        raise InputError("The run holds blank or infinite probabilities. Restore its units/.")
    return Part(np.array(first.patients), np.array(first.labels), proba)
