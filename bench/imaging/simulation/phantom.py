"""Simulated MRI and FDG-PET volumes for a simulated cohort's scans."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from itertools import islice
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING

import loky
import numpy as np
import pandas as pd

from bench.datasets.dataset import Dataset
from bench.imaging.attach import with_stream
from bench.imaging.manifest import MANIFEST, SIMULATED_SOURCE, read_manifest, write_manifest
from bench.imaging.matching import match_scans
from bench.imaging.nifti import write_volume
from bench.imaging.space import SHAPE, Shape
from bench.imaging.volume_cache import cached_volumes
from bench.parallel.pool import LocalPool, Pool
from protocols.atomic import remove_leftovers, replace_unless_edited, scratch_beside, written_files
from protocols.code import code_fingerprint
from protocols.cohort import Cohort
from protocols.errors import InputError
from protocols.hashing import derive_seed, file_digest, fingerprint

if TYPE_CHECKING:
    from bench.imaging.simulation.anatomy import Anatomy

SMALLEST = 8
ELSEWHERE = "Simulate into another folder."
DRAWN_FROM = ["patient", "visit_code", "modality", "age", "severity"]
_JOB_VOXELS = 2**21
_MOST_WORKERS = 4  # each holds the template, in 400 MB


def write_volumes(scans: pd.DataFrame, folder: Path, shape: Shape, seed: int) -> None:
    """Write a folder like that of `bench preprocess`, each file marked as simulated."""
    _check(shape)
    if (folder / MANIFEST).exists() and (read_manifest(folder)["source"] != SIMULATED_SOURCE).any():
        raise InputError(f"{folder} holds real scans. {ELSEWHERE}")
    files = scans["modality"] + "/" + scans["patient"] + "_" + scans["visit_code"] + ".nii.gz"
    remove_leftovers(folder / MANIFEST)
    with scratch_beside(folder / MANIFEST) as drafts, _workers() as pool:
        for file, volume in zip(files, _drawn_by(pool, scans, shape, seed), strict=True):
            write_volume(drafts / file, volume, simulated=True)
        write_manifest(drafts, scans.assign(file=files, source=SIMULATED_SOURCE))
        # Keeping such a file in place would mix the scans of two simulations.
        unchanged = written_files(folder)
        for name in (name for name in (MANIFEST, *files) if not unchanged.get(name)):
            if file_digest(folder / name) not in (None, file_digest(drafts / name)):
                raise InputError(f"{folder / name} may have been edited. {ELSEWHERE}")
        replace_unless_edited(drafts, folder)


def with_simulated_volumes(
    study: Dataset, scans: pd.DataFrame, cache: Path, shape: Shape, seed: int
) -> Cohort:
    """The cohort that `write_volumes` and `attach_volumes` would give, without the files."""
    _check(shape)
    cohort = study.cohort
    code = code_fingerprint(simulated_volumes)
    with _workers() as pool:
        for modality, taken in scans.groupby("modality"):
            rows, notes = match_scans(study, taken)
            visits = rows >= 0
            if visits.any():
                kept = taken.iloc[rows[visits]]
                key = fingerprint(kept[DRAWN_FROM].to_dict("list"), shape, seed, code)
                volumes = cached_volumes(cache, key, visits, _drawn_by(pool, kept, shape, seed))
                cohort = with_stream(cohort, str(modality), volumes, True, notes)
    return cohort


def simulated_volumes(scans: pd.DataFrame, shape: Shape, seed: int) -> Iterator[np.ndarray]:
    """One volume a row. It depends on that row and the seed alone."""

    def generator(*names: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(seed, "phantom", *names))

    anatomy = _anatomy(tuple(shape))
    drawn = None
    for patient, visit, modality, age, severity in scans[DRAWN_FROM].itertuples(index=False):
        if patient != drawn:
            person, drawn = anatomy.person(generator(patient)), patient
        yield anatomy.scan(person, modality, age, severity, generator(patient, visit, modality))


@lru_cache(1)
def _anatomy(shape: Shape) -> "Anatomy":
    from bench.imaging.simulation.anatomy import Anatomy  # nilearn takes seconds to import.

    return Anatomy(shape)


def _workers() -> closing[LocalPool]:
    return closing(LocalPool([{}] * min(loky.cpu_count(), _MOST_WORKERS), None))


def _drawn_by(pool: Pool, scans: pd.DataFrame, shape: Shape, seed: int) -> Iterator[np.ndarray]:
    """`simulated_volumes`, with the workers a few jobs ahead. A single job is done here."""
    size = max(_JOB_VOXELS // prod(shape), 8)
    jobs = [(scans[start : start + size], shape, seed) for start in range(0, len(scans), size)]
    coming = (pool.submit(_draw, job) for job in jobs if len(jobs) > 1)
    ahead = deque(islice(coming, 2 * pool.size))
    for job in jobs:
        drawn = ahead.popleft().result() if ahead else None
        ahead.extend(islice(coming, 1))
        # What failed is drawn again here, where its error is raised.
        yield from drawn if isinstance(drawn, list) else simulated_volumes(*job)


def _draw(job: tuple[pd.DataFrame, Shape, int], _: None) -> list[np.ndarray]:
    return list(simulated_volumes(*job))


def _check(shape: Shape) -> None:
    if len(shape) != 3 or min(shape) < SMALLEST or np.greater(shape, SHAPE).any():
        raise InputError(
            f"Cannot simulate volumes of shape {tuple(shape)}. "
            f"Choose three sizes from {SMALLEST} up to {SHAPE}."
        )
