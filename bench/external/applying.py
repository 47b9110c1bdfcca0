"""A worker's jobs other than training: applying a saved fold model, and checking a method."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.run.fitting import build, probabilities
from bench.store.folder import read_unit
from methods import registry
from methods.contract import Context, Settings
from protocols.errors import InputError
from protocols.patients import Patients


@dataclass(frozen=True)
class Application:
    name: str
    position: int
    locator: registry.Locator
    settings: Settings
    folder: Path
    n_classes: int
    device: str
    cache: Path
    withheld: tuple[str, ...]


def apply(job: Application, parts: Mapping[tuple[str, ...], list[Patients]]) -> list[np.ndarray]:
    context = Context(device=job.device, cache=job.cache)
    method = build(registry.load(job.locator), job.settings, context)
    if not read_unit(job.folder, with_model=True):
        raise InputError("its saved model is damaged; repeat the `bench run` to fit it again")
    method.load(job.folder / "model")
    return [probabilities(method, patients, job.n_classes) for patients in parts[job.withheld]]


def check(locator: registry.Locator, _: None) -> list[tuple[str, bool, str]]:
    from methods.conformance import check_method

    return [(c.name, c.passed, c.message) for c in check_method(registry.load(locator))]
