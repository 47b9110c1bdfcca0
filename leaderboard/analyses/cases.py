"""Patients whom AT-Attn classifies correctly only with MRI: the paper's Table IV."""

from string import ascii_uppercase

import numpy as np
import pandas as pd

from leaderboard.board import Board
from leaderboard.results import Results
from protocols.metrics import predicted_class


def corrected_cases(results: Results, board: Board, pair: tuple[str, str]) -> pd.DataFrame:
    """Single patients, so not for sharing: of each class's corrected patients with two or more
    scans, the one with the median gain in probability, to avoid cherry-picking."""
    predictions, classes = board.predictions, board.run.classes
    full, clinical = (predictions.pooled(method)[0] for method in pair)
    labels, called = predictions.labels, predicted_class(clinical)
    corrected = (predicted_class(full) == labels) & (called != labels)
    gain = (full - clinical)[np.arange(len(labels)), labels]

    first_pass = {(fold.repeat, fold.number) for fold in predictions.passes[0]}
    visits = {
        str(patient): (months, weights)
        for one in results.explanations.get(pair[0], [])
        if (one.repeat, one.fold) in first_pass and "mri_weights" in one.arrays
        for patient, months, weights in zip(
            one.patients, one.arrays["months"], one.arrays["mri_weights"], strict=True
        )
        if (weights > 0).sum() >= 2
    }
    candidates = corrected & np.isin(predictions.ids, list(visits))
    rows: list[list[str]] = []
    for label, name in enumerate(classes[: len(ascii_uppercase)]):
        if len(cases := np.flatnonzero(candidates & (labels == label))):
            case = cases[np.argsort(gain[cases], kind="stable")[len(cases) // 2]]
            story = [ascii_uppercase[len(rows)], name, classes[called[case]], name]
            rows.append(story + _visits(*visits[predictions.ids[case]]))
    header = ["Case", "True", pair[1], pair[0], "Follow-up; MRI", "Top MRI visits (weight)"]
    return pd.DataFrame(rows, columns=header)


def _visits(months: np.ndarray, weights: np.ndarray) -> list[str]:
    years = np.round(months / 6) / 2
    top = np.argsort(-np.nan_to_num(weights), kind="stable")[:2]
    return [
        f"{np.nanmax(years):.1f} y; {(weights > 0).sum()}/{np.isfinite(months).sum()}",
        ", ".join(f"{years[visit]:.1f} y ({weights[visit]:.2f})" for visit in top),
    ]
