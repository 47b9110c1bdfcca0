"""What a reader returns."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from protocols.cohort import Cohort


@dataclass(frozen=True)
class Dataset:
    """A cohort, and what is needed to match image files to its visits.

    `visits` has one row for each of the cohort's visits, in the same order: `date` (NaT if unknown)
    and, where the table names image files, `mri_path` and `pet_path` (as written there, or
    missing). `folder` is where relative paths start unless `--images` says otherwise. `ignored`
    names the tables' columns that were not read.
    """

    cohort: Cohort
    visits: pd.DataFrame
    folder: Path
    ignored: tuple[str, ...] = ()
