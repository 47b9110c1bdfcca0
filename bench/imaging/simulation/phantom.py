"""Simulated MRI and FDG-PET volumes for a simulated cohort's scans."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bench.datasets.dataset import Dataset
from bench.imaging.attach import with_stream
from bench.imaging.manifest import MANIFEST, SIMULATED_SOURCE, read_manifest, write_manifest
from bench.imaging.matching import match_scans
from bench.imaging.nifti import write_volume
from bench.imaging.space import SHAPE, Shape
from bench.imaging.volume_cache import cached_volumes
from protocols.atomic import remove_leftovers, replace_unless_edited, scratch_beside, written_files
from protocols.code import code_fingerprint
from protocols.cohort import Cohort
from protocols.errors import InputError
from protocols.hashing import derive_seed, file_digest, fingerprint

SMALLEST = 8
ELSEWHERE = "Simulate into another folder."
DRAWN_FROM = ["patient", "visit_code", "modality", "age", "severity"]


def write_volumes(scans: pd.DataFrame, folder: Path, shape: Shape, seed: int) -> None:
    """Write a folder like that of `bench preprocess`, each file marked as simulated."""
    _check(shape)
    if (folder / MANIFEST).exists() and (read_manifest(folder)["source"] != SIMULATED_SOURCE).any():
        raise InputError(f"{folder} holds real scans. {ELSEWHERE}")
    files = scans["modality"] + "/" + scans["patient"] + "_" + scans["visit_code"] + ".nii.gz"
    remove_leftovers(folder / MANIFEST)
    with scratch_beside(folder / MANIFEST) as drafts:
        for file, volume in zip(files, simulated_volumes(scans, shape, seed), strict=True):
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
    for modality, taken in scans.groupby("modality"):
        rows, notes = match_scans(study, taken)
        visits = rows >= 0
        if visits.any():
            kept = taken.iloc[rows[visits]]
            key = fingerprint(kept[DRAWN_FROM].to_dict("list"), shape, seed, code)
            volumes = cached_volumes(cache, key, visits, simulated_volumes(kept, shape, seed))
            cohort = with_stream(cohort, str(modality), volumes, True, notes)
    return cohort


def simulated_volumes(scans: pd.DataFrame, shape: Shape, seed: int) -> Iterator[np.ndarray]:
    """One volume a row. It depends on that row and the seed alone."""
    from bench.imaging.simulation.anatomy import Anatomy  # nilearn takes seconds to import.

    def generator(*names: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(seed, "phantom", *names))

    anatomy = Anatomy(shape)
    drawn = None
    for patient, visit, modality, age, severity in scans[DRAWN_FROM].itertuples(index=False):
        if patient != drawn:
            person, drawn = anatomy.person(generator(patient)), patient
        yield anatomy.scan(person, modality, age, severity, generator(patient, visit, modality))


def _check(shape: Shape) -> None:
    if len(shape) != 3 or min(shape) < SMALLEST or np.greater(shape, SHAPE).any():
        raise InputError(
            f"Cannot simulate volumes of shape {tuple(shape)}. "
            f"Choose three sizes from {SMALLEST} up to {SHAPE}."
        )
