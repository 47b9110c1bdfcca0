"""The subgroups of a cohort. Each factor accounts for every patient, and has no small group."""

import numpy as np
import pandas as pd

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.board import Board

EVERYONE, NOT_RECORDED = "All patients", "not recorded"
TRAITS = {
    "sex": "Sex",
    "age": "Age",
    "education": "Education",
    "race": "Race",
    "ethnicity": "Ethnicity",
    "apoe4": "APOE4 alleles",
    "site": "Site",
    "phase": "Phase",
}
_BANDS = {
    "age": ([69, 79], ["under 70", "70 to 79", "80 or over"]),
    "education": ([12, 16], ["up to 12 years", "13 to 16 years", "over 16 years"]),
}
_MOST_NAMED = 3


def factors(board: Board, patients: pd.DataFrame) -> dict[str, pd.Categorical]:
    """Each tested patient's group, by factor. Factors with a single group are left out."""
    patients = patients.set_index(patients["patient"].astype(str)).loc[board.predictions.ids]
    diagnoses = patients["baseline_diagnosis"].replace("", np.nan)
    in_order = dict.fromkeys([*board.run.classes, *sorted(diagnoses.dropna().unique())])
    missing = 1 - patients["mri_visits"] / patients["visits"]
    # Rounded, because the month-24 visit seldom takes place on the day.
    years = (patients["follow_up_months"] / 12).round()
    span = "Input history" if board.run.protocol.conversion else "Follow-up"
    found = {
        title: _trait(name, patients[name]) for name, title in TRAITS.items() if name in patients
    }
    found |= {
        "Baseline": pd.Categorical(diagnoses, list(in_order), ordered=True),
        "Visits without MRI": _cut(missing, [0, 0.5], ["none", "up to half", "over half"]),
        span: _cut(years, [2, 4], ["up to 2 years", "3 to 4 years", "5 years or more"]),
    }
    joined = {factor: without_small(groups) for factor, groups in found.items()}
    everyone = {EVERYONE: pd.Categorical([""] * len(patients))}
    return everyone | {name: one for name, one in joined.items() if len(one.categories) > 1}


def without_small(groups: pd.Categorical) -> pd.Categorical:
    """Blanks become a group, and small groups are pooled.

    A pool that is still small joins another group: hiding it would not do, since subtracting the
    others from the whole would give it away.
    """
    texts = pd.Series(groups).astype(object).fillna(NOT_RECORDED)
    order = dict.fromkeys([*groups.categories, NOT_RECORDED])
    sizes = texts.value_counts().reindex(order).dropna()
    pool, large = sizes.index[sizes < SMALLEST_GROUP].tolist(), sizes[sizes >= SMALLEST_GROUP]
    if 0 < sizes[pool].sum() < SMALLEST_GROUP and len(large):
        places = sizes.index.get_indexer
        is_band = groups.ordered and pool[0] != NOT_RECORDED
        distance = abs(places(large.index) - places(pool[:1])) if is_band else large.to_numpy()
        pool = [name for name in sizes.index if name in (*pool, large.index[distance.argmin()])]
    name = " or ".join(pool) if len(pool) <= _MOST_NAMED else f"{len(pool)} smaller groups"
    names = {old: name if old in pool else old for old in sizes.index}
    kept = list(dict.fromkeys(names.values()))
    return pd.Categorical(
        texts.map(names), kept if groups.ordered else sorted(kept, key=name.__eq__)
    )


def _trait(name: str, values: pd.Series) -> pd.Categorical:
    values = values.mask(values == "").infer_objects()
    if not pd.api.types.is_numeric_dtype(values):
        # Shorter first, so that site 9 comes before site 10.
        by_number = sorted(values.dropna().unique(), key=lambda v: (v.isdigit() * len(v), v))
        return pd.Categorical(values, by_number)
    if name in _BANDS:
        return _cut(values // 1, *_BANDS[name])
    levels = pd.Categorical(values, ordered=True)
    return levels.rename_categories(lambda value: f"{value:g}")


def _cut(values: pd.Series, edges: list[int] | list[float], names: list[str]) -> pd.Categorical:
    return pd.Categorical(pd.cut(values, [-np.inf, *edges, np.inf], labels=names))
