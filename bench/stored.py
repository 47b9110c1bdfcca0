"""Reading a run's finished rows back from its store."""

from dataclasses import dataclass
from importlib.metadata import version
from itertools import product

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from bench.records import Predictions, Result
from bench.store import Store
from leaderboard.results import UNIT, Explanation, Results, Run
from protocols.hashing import fingerprint


@dataclass(frozen=True)
class Stored:
    """`run` lists only the rows that can be compared, and `units` holds each one's folds."""

    store: Store
    run: Run
    units: dict[str, list[Result]]

    @property
    def state(self) -> str:
        """Changes whenever a view of the results should."""
        finished = [unit.finished_ms for units in self.units.values() for unit in units]
        return fingerprint(self.run.model_dump_json(), finished, version("dementia-bench"))

    def results(self, explained: bool = True) -> Results:
        placed = [
            ((name, u.repeat, u.fold), u) for name, units in self.units.items() for u in units
        ]
        parts = [
            (place, role, getattr(u, role))
            for place, u in placed
            for role in ("validation", "test")
        ]
        return Results(
            run=self.run,
            predictions=prediction_table(parts, self.run.classes),
            fits=pd.DataFrame(
                [(*place, unit.fit_seconds) for place, unit in placed],
                columns=[*UNIT, "fit_seconds"],
            ),
            curves=pd.DataFrame(
                [(*place, *point) for place, unit in placed for point in unit.curve],
                columns=[*UNIT, "step", "metric", "value"],
            ),
            patients=pd.DataFrame(self.store.read_roster().traits),
            explanations={n: e for n in self.units if explained and (e := self._explanations(n))},
        )

    def _explanations(self, name: str) -> list[Explanation]:
        found = []
        for unit in self.units[name]:
            folder = self.store.unit(self.run.rows[name], unit.repeat, unit.fold)
            if (path := folder / "explanation.safetensors").exists():
                patients = np.array(unit.test.patients)
                found.append(Explanation(unit.repeat, unit.fold, patients, load_file(path)))
        return found


def read_stored(store: Store) -> Stored:
    run, units = store.read_run(), {}
    places = list(product(range(run.repeats), range(run.protocol.folds)))
    for name, row in run.rows.items():
        done = sum(store.unit(row, *place).exists() for place in places)
        if done < len(places):
            remedy = "import" if row.imported else "run"
            run.skipped[name] = f"has {done} of {len(places)} folds; {remedy} it again to finish"
        elif row.preset != run.preset and not row.imported:
            run.skipped[name] = f"ran under the {row.preset} preset; run it again under this one"
        else:
            units[name] = [store.read_result(row, *place) for place in places]
    run.rows = {name: run.rows[name] for name in units}
    devices = {unit.device for row in units.values() for unit in row} - {"", "cpu"}
    run.hardware = ", ".join([run.hardware, *sorted(devices)])
    return Stored(store, run, units)


def prediction_table(
    parts: list[tuple[tuple[str, int, int], str, Predictions]], classes: tuple[str, ...]
) -> pd.DataFrame:
    """The layout of predictions.csv, from (method, repeat, fold), role and predictions."""
    keys = pd.DataFrame([(*place, role) for place, role, _ in parts], columns=[*UNIT, "role"])
    table = keys.loc[keys.index.repeat([len(part.patients) for *_, part in parts])]
    table = table.reset_index(drop=True)
    table["patient"] = [patient for *_, part in parts for patient in part.patients]
    table["label"] = [classes[label] for *_, part in parts for label in part.labels]
    proba = np.array([row for *_, part in parts for row in part.proba]).reshape(-1, len(classes))
    return table.assign(**{f"p_{name}": proba[:, c] for c, name in enumerate(classes)})
