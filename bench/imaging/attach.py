"""Attach image volumes to a cohort's visits."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from bench.datasets.dataset import Dataset
from bench.datasets.notes import Notes
from bench.imaging.loading import load_volumes
from bench.imaging.manifest import MANIFEST, MODALITIES, read_manifest
from bench.imaging.matching import is_three_tesla, match_scans
from bench.imaging.space import Shape
from protocols.cohort import Cohort
from protocols.errors import InputError, some_of
from protocols.streams import Measures, Volumes

# Each visit's file or None, and notes on the scans that no visit got.
Placed = tuple[list[Path | None], Notes]


def attach_volumes(
    study: Dataset, images: Path | None, cache: Path, shape: Shape | None = None
) -> Cohort:
    """The cohort with volumes in place of each stream that has files, shrunk to at most `shape`."""
    if images is not None and not images.is_dir():
        raise InputError(
            f"--images {images} is not a folder. Give the output of `bench preprocess`."
        )
    listed = read_manifest(images) if images and (images / MANIFEST).exists() else None
    placed: dict[str, Placed] = {}
    for modality in MODALITIES:
        paths = study.visits.get(f"{modality}_path")
        scans = None if listed is None else listed[listed["modality"] == modality]
        if paths is not None and paths.notna().any():
            placed[modality] = _named_in_table(study, paths, images, scans)
        elif images and scans is not None and len(scans):
            placed[modality] = _matched(study, images, scans)
    if images and not any(any(files) for files, _ in placed.values()):
        raise InputError(_no_match(images, listed, placed))

    cohort = study.cohort
    for modality, (files, notes) in placed.items():
        volumes, simulated = None, False
        if any(files):
            volumes, simulated = load_volumes(files, cohort.patients.owner, cache, shape, notes)
        cohort = with_stream(cohort, modality, volumes, simulated, notes)
    return cohort


def with_stream(
    cohort: Cohort, modality: str, volumes: Volumes | None, simulated: bool, notes: Notes
) -> Cohort:
    count = 0 if volumes is None else volumes.available.sum()
    lines = [f"volumes matched to a visit: {count:,}", *notes]
    if isinstance(replaced := cohort.patients.streams.get(modality), Measures):
        lines.append(f"measures that the volumes replace: {some_of(replaced.names)}")
    cohort = cohort.with_notes(*(f"{modality.upper()} {line}" for line in lines))
    source = replace(cohort.source, simulated=cohort.source.simulated or simulated)
    patients = cohort.patients.with_streams(**{modality: volumes})
    return replace(cohort, patients=patients, source=source)


def _matched(study: Dataset, images: Path, scans: pd.DataFrame) -> Placed:
    rows, notes = match_scans(study, scans)
    used = scans.iloc[rows[rows >= 0]]
    if "tesla" in scans:
        tesla = used["tesla"][used["modality"] == "mri"]
        notes.tally("volumes of unknown field strength, kept", tesla.isna().sum())
        notes.tally("volumes not of 3 T, kept", sum(not is_three_tesla(t) for t in tesla.dropna()))
    names = scans["file"].tolist()
    return [images / names[row] if row >= 0 else None for row in rows], notes


def _named_in_table(
    study: Dataset, paths: pd.Series, images: Path | None, scans: pd.DataFrame | None
) -> Placed:
    """The files in the table's path column, or their preprocessed versions in `images`."""
    names = [None if pd.isna(path) else Path(path).expanduser() for path in paths]
    notes = Notes()
    if images and scans is not None:
        made = dict(zip(scans["source"], scans["file"], strict=True))
        found = [name and made.get(str((study.folder / name).resolve())) for name in names]
        if any(found):
            lost = sum(map(bool, names)) - sum(map(bool, found))
            notes.tally("scans in the table that are not among the preprocessed, left out", lost)
            return [images / file if file else None for file in found], notes
    return [name and (images or study.folder) / name for name in names], notes


def _no_match(images: Path, listed: pd.DataFrame | None, placed: dict[str, Placed]) -> str:
    if listed is None:
        return (
            f"--images {images} has no {MANIFEST}, and the data names no image files. "
            f"Run `bench preprocess {images} --out DIR` and pass DIR as --images."
        )
    causes = "; ".join(note for _, notes in placed.values() for note in notes) or "it lists none"
    return (
        f"No scan in {images / MANIFEST} belongs to a visit in the data: {causes}. "
        "Check that both are of one study, and that the scans have a visit code or a date."
    )
