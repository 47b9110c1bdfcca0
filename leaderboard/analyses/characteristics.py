"""Table I: a cohort's characteristics by class, and the included beside the excluded."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.analyses.groups import NOT_RECORDED, TRAITS, without_small
from leaderboard.results import Results
from protocols.censoring import CENSORED_NAME

INCLUDED, EXCLUDED, PATIENTS = "All included", "Excluded", "Patients"
SMALL, REVEALING = "small", "revealing"  # why a cell is hidden
COLUMNS = ["characteristic", "level", "column", "count", "percent", "mean", "sd", "hidden"]
_MOST_LEVELS = 3  # of a number that is counted by value, such as APOE4's alleles


def summarise(values: pd.DataFrame, outcomes: np.ndarray, classes: Sequence[str]) -> pd.DataFrame:
    """A row for each cell of the table, with nothing on fewer than `SMALLEST_GROUP` patients.

    Args:
        values: A row a patient and a column a characteristic, of numbers or of text.
        outcomes: Each patient's class, `CENSORED_NAME`, or "" if they were excluded.
        classes: In the order of the table.
    """
    present = [name for name in (*classes, CENSORED_NAME) if (outcomes == name).any()]
    columns = {name: outcomes == name for name in present} | {INCLUDED: outcomes != ""}
    if (outcomes == "").any():
        columns[EXCLUDED] = outcomes == ""
    masks = np.array(list(columns.values()))
    rows = [{"characteristic": PATIENTS, "column": c, "count": m.sum()} for c, m in columns.items()]
    for name, own in values.items():
        numeric = pd.api.types.is_numeric_dtype(own)
        cells = _measured if numeric and own.nunique() > _MOST_LEVELS else _counted
        rows += [{"characteristic": name} | cell for cell in cells(own, masks, list(columns))]
    return pd.DataFrame([{"level": "", "hidden": ""} | row for row in rows], columns=COLUMNS)


def from_traits(results: Results) -> pd.DataFrame:
    """What can be told of a folder that stored no Table I: the traits of its tested patients."""
    run, predictions = results.run, results.predictions
    patients = results.patients.set_index(results.patients["patient"].astype(str))
    titles = {"baseline_diagnosis": "Baseline diagnosis", **TRAITS, "visits": "Visits used"}
    values = patients.loc[predictions.ids].filter(titles.keys() - {"site"}).infer_objects()
    outcomes = np.array([*run.classes, CENSORED_NAME])[predictions.labels]
    in_order = [name for name in titles if name in values]
    return summarise(values[in_order].rename(columns=titles), outcomes, run.classes)


def _measured(values: pd.Series, masks: np.ndarray, columns: list[str]) -> Iterator[dict]:
    numbers = values.to_numpy(float)
    known = ~np.isnan(numbers)
    counts = np.array([known, ~known]).astype(int) @ masks.T
    for column, mask, why in zip(columns, masks, _hidden(counts[:1], columns)[0], strict=True):
        own = numbers[mask & known]
        shown = {"mean": own.mean(), "sd": own.std(ddof=1)} if len(own) and not why else {}
        yield {"column": column, "hidden": why} | shown
    if not known.all():
        blanks = _counts(counts, ["", NOT_RECORDED], columns)
        yield from (cell for cell in blanks if cell["level"])


def _counted(values: pd.Series, masks: np.ndarray, columns: list[str]) -> Iterator[dict]:
    levels = pd.Categorical(values)
    if pd.api.types.is_numeric_dtype(values):
        levels = levels.as_ordered().rename_categories(lambda value: f"{value:g}")
    groups = without_small(levels)
    if len(groups.categories) == 1 < values.nunique(dropna=False):
        return iter(())  # all were pooled, which says nothing
    counts = (groups.codes == np.arange(len(groups.categories))[:, None]).astype(int) @ masks.T
    return _counts(counts, list(groups.categories), columns)


def _counts(counts: np.ndarray, levels: list[str], columns: list[str]) -> Iterator[dict]:
    hidden, totals = _hidden(counts, columns), counts.sum(axis=0)
    for (row, level), (place, column) in product(enumerate(levels), enumerate(columns)):
        amount, why = counts[row, place], hidden[row, place]
        shown = {} if why else {"count": amount, "percent": 100 * amount / totals[place]}
        yield {"level": level, "column": column, "hidden": why} | shown


def _hidden(counts: np.ndarray, columns: list[str]) -> np.ndarray:
    """Why each cell of (levels, columns) is hidden, or "".

    Levels add up to a column's size, and classes to the included. So the hidden cells of such a
    sum must be several and hold enough patients between them, or subtraction would reveal them.
    """
    # In a small column, even the zeros would tell which levels its few patients have.
    in_small_column = np.isin(counts.sum(axis=0), range(1, SMALLEST_GROUP))
    small = ((counts > 0) & (counts < SMALLEST_GROUP)) | in_small_column
    hidden, cells = small.ravel().copy(), np.arange(counts.size).reshape(counts.shape)
    sums, amounts = [*cells[:, : columns.index(INCLUDED) + 1], *cells.T], counts.ravel()

    def next_to_hide(members: np.ndarray) -> np.ndarray:
        own, rest = members[hidden[members]], members[~hidden[members] & (amounts[members] > 0)]
        exposed = len(own) == 1 or 0 < amounts[own].sum() < SMALLEST_GROUP
        return rest[np.argsort(amounts[rest], kind="stable")[: int(exposed)]]

    while len(more := next(filter(len, map(next_to_hide, sums)), cells[:0])):
        hidden[more] = True
    return np.select([small, hidden.reshape(counts.shape)], [SMALL, REVEALING], "")
