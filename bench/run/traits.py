"""What the report says of the patients: their traits for subgroups, and Table I."""

from typing import Any

import numpy as np
import pandas as pd

from leaderboard.analyses.characteristics import summarise
from protocols.censoring import CENSORED_NAME
from protocols.patients import Patients
from protocols.streams import Columns, Measures
from protocols.task import Task

# The static columns by which the report forms subgroups, in lower case.
_TRAITS = {
    "sex": ("ptgender", "sex", "gender", "m/f", "male", "female"),
    "age": ("age", "age_init", "naccageb", "naccage", "age_bl"),
    "education": ("pteducat", "education", "educ", "edu", "education_years", "cep"),
    "race": ("ptraccat", "race", "naccnihr"),
    "ethnicity": ("ptethcat", "ethnicity", "hispanic"),
    "apoe4": ("apoe4", "naccne4s"),
}
_HIGHEST_CODE = 9  # education that never passes this is a code for the level, not years


def traits(task: Task) -> dict[str, list[Any]]:
    """The columns of `Results.patients`."""
    patients, static = task.data.patients, _decoded(task.data.patients.static)
    scanned = patients.mri.available if patients.mri else np.zeros(len(patients.months), bool)
    columns = {
        "patient": patients.ids.tolist(),
        "baseline_diagnosis": [name or None for name in task.baseline.tolist()],
        "visits": patients.counts.tolist(),
        "mri_visits": patients.count(scanned).tolist(),
        "follow_up_months": _span(patients).tolist(),
    }
    columns |= {name: values.tolist() for name, values in task.attributes.items()}
    for trait, spellings in _TRAITS.items():
        for name in [name for name in static if name.lower() in spellings][:1]:
            values = static[name]
            if values.dtype == float and _is_code(trait, values):
                values = values.map(lambda code, name=name: f"{name} = {code:g}", "ignore")
            columns[trait] = [None if pd.isna(value) else value for value in values.tolist()]
    return columns


def characteristics(task: Task) -> pd.DataFrame:
    """Table I. The included are described by their inputs, the excluded by their records."""
    cohort, included = task.cohort, task.data.patients
    everyone = cohort.patients
    excluded = everyone.take(~np.isin(everyone.ids, included.ids))
    diagnoses = np.array([*cohort.classes, ""])[cohort.diagnoses[everyone.first]]
    records = pd.DataFrame(
        {
            "Baseline diagnosis": diagnoses,
            "Visits on record": everyone.counts,
            "Months on record": _span(everyone),
        },
        everyone.ids,
    )
    records.loc[included.ids, "Baseline diagnosis"] = task.baseline
    inputs = pd.concat([_at_first_visit(part) for part in (included, excluded) if len(part)])
    values = pd.concat([inputs, records.mask(records == "").loc[inputs.index]], axis=1)
    outcomes = np.array([*task.data.classes, CENSORED_NAME])[task.data.labels]
    return summarise(values, np.r_[outcomes, [""] * len(excluded)], task.data.classes)


def _at_first_visit(patients: Patients) -> pd.DataFrame:
    first = patients.first
    tables = [_decoded(patients.static), _decoded(patients.scales.take(first))]
    for name, stream in patients.streams.items():
        scanned = np.where(patients.has(name), "yes", "no")
        tables.append(pd.DataFrame({f"Any {name.upper()}": scanned}))
        if isinstance(stream, Measures):
            values = np.where(stream.available[first, None], stream.values[first], np.nan)
            tables.append(_decoded(Columns(stream.names, values)))
    return pd.concat(tables, axis=1).set_axis(patients.ids)


def _decoded(columns: Columns) -> pd.DataFrame:
    """With each category's name in place of its number."""
    table = pd.DataFrame(columns.values.astype(float), columns=list(columns.names))
    for name, levels in columns.levels.items():
        table[name] = table[name].map(dict(enumerate(levels))).astype(object)
    return table


def _is_code(trait: str, values: pd.Series) -> bool:
    return values.max() <= _HIGHEST_CODE if trait == "education" else trait not in ("age", "apoe4")


def _span(patients: Patients) -> np.ndarray:
    return patients.months[patients.last] - patients.months[patients.first]
