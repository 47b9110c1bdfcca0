"""Fitting a method and asking it for probabilities, inside a worker."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from leaderboard.results import Disturbance
from methods.contract import Context, Method, Settings
from methods.registry import Locator
from protocols.hashing import fingerprint
from protocols.patients import Labelled, Patients


@dataclass(frozen=True)
class Recipe:
    """What a worker needs to fit the row `name`.

    `code` and `declared` fingerprint the method's code and its presets, as they were planned.
    `home` is the folder of a user's method, and None for a built-in one.
    Tuning leaves the `pinned` settings alone. `study` keys the trials, whatever their number.
    """

    name: str
    locator: Locator
    code: str
    uses_torch: bool
    settings: Settings
    pinned: tuple[str, ...] = ()
    trials: int = 0
    study: str = ""
    declared: str = ""
    home: Path | None = None
    withheld: tuple[str, ...] = ()
    disturbances: Sequence[Disturbance] = ()


def declared(method: type[Method]) -> str:
    """A fingerprint of what a method declares, which it may have read from a file."""
    return fingerprint(method.defaults, method.quick, repr(method.space))


def build(method: type[Method], settings: Settings, context: Context) -> Method:
    """A fresh method. Global generators are seeded too, since users' code may draw from them."""
    random.seed(context.seed)
    np.random.seed(context.seed)
    device = "cpu"
    if method.uses_torch:
        import torch

        torch.set_num_threads(1)
        torch.manual_seed(context.seed)
        device = context.device
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
    else:
        # Imported now, so that the import does not count as the first method's fit time.
        import sklearn.ensemble  # noqa: F401
    return method(dict(settings), replace(context, device=device))


def learns_from(method: Method, *parts: Labelled) -> list[Labelled]:
    """A classifier gets only the patients of known outcome, whose weights stand for the others."""
    return [part if method.survival else part.uncensored() for part in parts]


def probabilities(method: Method, patients: Patients, n_classes: int) -> np.ndarray:
    proba = np.asarray(method.predict_proba(patients), dtype=np.float64)
    if proba.shape != (len(patients), n_classes):
        raise ValueError(
            f"predict_proba gave shape {proba.shape} for {len(patients)} patients "
            f"and {n_classes} classes"
        )
    if not are_probabilities(proba).all():
        raise ArithmeticError("predict_proba gave rows that are not probabilities summing to 1")
    return proba / proba.sum(axis=1, keepdims=True)


def are_probabilities(rows: np.ndarray, tolerance: float = 1e-3) -> np.ndarray:
    return (rows >= 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) <= tolerance)
