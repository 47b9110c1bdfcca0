"""Refuse one scan under two patients, which would leak between the training and test sets."""

import hashlib
from collections.abc import Hashable
from pathlib import Path

import numpy as np

from protocols.errors import InputError
from protocols.patients import Patients
from protocols.streams import Volumes


def voxel_digest(values: np.ndarray) -> str:
    """The same for copies of a scan, whatever their names, headers or compression."""
    return hashlib.sha256(values.tobytes("F")).hexdigest()


class CopyCheck:
    def __init__(self) -> None:
        self._first: dict[str, tuple[Hashable, Path]] = {}

    def add(self, digest: str, patient: Hashable, file: Path) -> None:
        first_patient, first_file = self._first.setdefault(digest, (patient, file))
        if first_patient != patient:
            raise InputError(
                f"{first_file} and {file} are one scan under two patients, which would leak "
                "between training and test. Leave it out for the patient whose scan it is not."
            )


def scan_digests(patients: Patients) -> dict[str, str]:
    """The patient of each cached volume, by a digest of a few of its slices."""
    digests = {}
    for stream in patients.streams.values():
        if isinstance(stream, Volumes):
            store, scanned = stream.open(), stream.available
            for row, owner in zip(stream.rows[scanned], patients.owner[scanned], strict=True):
                if (slices := store[row, :: max(store.shape[1] // 8, 1)]).any():
                    digests[voxel_digest(slices)[:20]] = str(patients.ids[owner])
    return digests
