"""A scan's metadata, and the outcome of preprocessing it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from protocols.hashing import fingerprint

# Quality thresholds: Dice with the template's brain mask, and correlation within the brain with
# the T1 template (contrast) or the FDG template (uptake).
LIMITS = {"dice": 0.9, "contrast": 0.35, "uptake": 0.4}
WORK = "qc"


class Unusable(Exception):
    """The scan is set aside. The message is the reason."""


@dataclass(frozen=True)
class Scan:
    """One NIfTI file or DICOM series. Text is empty, and numbers are None, where unknown.

    `modality` is mri for a T1, pet for FDG and empty for any other kind. `date` is YYYY-MM-DD.
    `series` is the type or tracer that a list or header gives. A scan that was recovered from the
    manifest has a `known_name`.
    """

    source: Path
    files: tuple[Path, ...]
    format: Literal["nifti", "dicom", "other"]
    description: str = ""
    modality: str = ""
    patient: str = ""
    visit_code: str = ""
    date: str = ""
    image_id: str = ""
    series_id: str = ""
    series: str = ""
    tesla: float | None = None
    slice_mm: float | None = None
    known_name: str = ""

    @property
    def has_visit(self) -> bool:
        return bool(self.patient and (self.date or self.visit_code))

    @property
    def name(self) -> str:
        """A unique file stem. For a scan with a known visit, it does not depend on the folder."""
        if self.known_name:
            return self.known_name
        if self.has_visit:
            words, place = f"{self.patient}_{self.date or self.visit_code}", self.source.name
        else:
            words, place = self.patient or self.source.name.split(".")[0], str(self.source)
        unique = fingerprint(place, self.image_id, self.description, self.format)
        return f"{re.sub('[^A-Za-z0-9-]+', '_', words).strip('_-')[:60]}_{unique[:8]}"

    @property
    def volume(self) -> str:
        return f"{self.modality}/{self.name}.nii.gz"

    @property
    def picture(self) -> str:
        return f"{WORK}/{self.name}.jpg"

    @property
    def record(self) -> str:
        return f"{WORK}/{self.name}.json"


@dataclass(frozen=True)
class Assessment:
    """A scan's status, its quality scores (named as in `LIMITS`) and the steps applied to it."""

    status: Literal["done", "set aside", "left out"]
    reason: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    steps: list[str] = field(default_factory=list)
    # Digests of the input's voxels and of each file written. They stay out of a PET's key.
    voxel_digest: str = field(default="", compare=False)
    written: dict[str, str | None] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Outcome:
    scan: Scan
    result: Assessment
