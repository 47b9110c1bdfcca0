"""Mean trajectories of the inputs by class: AT-Attn's Figure 2B, without any single patient."""

import numpy as np
import pandas as pd

from leaderboard.analyses.attention import class_names, without_small_groups
from leaderboard.board import Board
from leaderboard.results import Explanation

SCANNED = "Share with MRI"


def trajectories(explanations: list[Explanation], board: Board) -> pd.DataFrame:
    """By input, class and grid slot: the mean month, the mean value and its standard error."""
    visits = []
    for one in explanations:
        arrays, seen = one.arrays, np.isfinite(one.arrays["slots"])
        inputs = {k.removeprefix("scale_"): v for k, v in arrays.items() if k.startswith("scale_")}
        if "cross_attention" in arrays:
            inputs[SCANNED] = np.isfinite(arrays["cross_attention"]).any(axis=2)
        ids = one.patients[seen.nonzero()[0]]
        keys = {"patient": ids, "class": class_names(board, ids)}
        keys |= {"slot": arrays["slots"][seen], "months": arrays["months"][seen].astype(float)}
        visits += [
            pd.DataFrame(keys | {"input": name, "value": values[seen].astype(float)})
            for name, values in inputs.items()
        ]
    # Each repeat holds every patient again.
    table = pd.concat(visits).dropna().drop_duplicates(["input", "patient", "slot"])
    means = table.groupby(["input", "class", "slot"]).agg(
        months=("months", "mean"),
        mean=("value", "mean"),
        standard_error=("value", "sem"),
        patients=("patient", "size"),
    )
    shown = without_small_groups(means.reset_index().drop(columns="slot"))
    return shown.sort_values("input", key=lambda names: names == SCANNED, kind="stable")
