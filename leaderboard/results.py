"""What a run hands to the leaderboard."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from leaderboard.predictions import Predictions
from protocols.cohort import Source
from protocols.funnel import Funnel
from protocols.protocol import Protocol
from protocols.reads import Reads

TUNED = "+tuned"  # ends the name of a tuned row
UNIT = ["method", "repeat", "fold"]  # the columns that name one fit


class Disturbance(BaseModel):
    """A group or column of `inputs` that is permuted at test time, or a stream that is withheld."""

    kind: str  # group, column or withheld
    name: str
    inputs: list[str]


class Row(BaseModel):
    """One finished row of the leaderboard: a method, as it was run."""

    method: str
    group: str
    description: str = ""
    citation: str = ""
    preset: str = ""
    settings: dict[str, Any] = {}
    overrides: dict[str, Any] = {}  # the settings that the user changed
    facts: dict[str, Any] = {}  # such as the hash of pretrained weights
    trials: int | None = None  # the budget per fold of a tuned row
    imported: bool = False  # predictions made elsewhere
    ablation_of: str | None = None  # the row of its full model
    label: str = ""  # the user's name for it in tables and figures
    inputs: Reads | None = None  # None if imported, or from format 1
    disturbances: list[Disturbance] = []  # those whose importance was asked for


class Hypothesis(BaseModel):
    """A comparison that the user declared: the row `method` minus the row `reference`."""

    method: str
    reference: str
    in_advance: bool  # declared before both rows had results


class RunDescription(BaseModel):
    """The cohort and design of a run. It names no patient and no path."""

    protocol: Protocol
    source: Source
    simulated: bool
    imaging: str  # in words: "MRI volumes 24x28x24, PET measures" or "none"
    classes: tuple[str, ...]
    class_counts: tuple[int, ...]
    censored: int = 0  # further patients, whose follow-up ended before the horizon
    focus: str
    funnel: Funnel
    data_fingerprint: str
    fold_fingerprint: str
    preset: str
    seed: int
    repeats: int
    reference: str
    hypotheses: list[Hypothesis] = []
    margin: float = 0.01  # a smaller difference counts as none
    skipped: dict[str, str] = {}
    failed: dict[str, str] = {}
    notes: list[str] = []
    versions: dict[str, str] = {}
    hardware: str = ""


class Run(RunDescription):
    """What a report shows: the rows that can be compared. `bench.store` owns what is saved."""

    rows: dict[str, Row] = {}  # in registry order
    external: bool = False  # fixed fold models, applied to another cohort
    tuned_reference: str | None = None  # what the other tuned rows are compared with
    inactive: dict[str, str] = {}  # by ablation, its mechanism, if that was not at work
    hidden: list[str] = []  # finished rows that this report leaves out
    spaces: dict[str, dict[str, str]] = {}  # by tuned row, each setting's search space in words
    choices: dict[str, list[dict[str, Any]]] = {}  # by row, what each fold chose, such as settings

    @property
    def focus_label(self) -> int:
        return self.classes.index(self.focus)

    def reference_of(self, name: str) -> str:
        """What a row is compared with: tuned rows meet the tuned reference, if it finished."""
        tuned = self.tuned_reference
        meets_tuned = self.rows[name].trials and name not in (tuned, self.reference)
        return tuned if meets_tuned and tuned and tuned in self.rows else self.reference

    def find_row(self, method: str) -> str | None:
        """The name of a method's untuned row, or else of its tuned row."""
        return next((name for name in (method, method + TUNED) if name in self.rows), None)


@dataclass(frozen=True)
class Explanation:
    """What one fold's model attended to, for its test patients.

    Per-visit arrays are padded with NaN to (patients, visits, ...), visits in time order:

    - `months`: AT-Attn; the time of each visit.
    - `cross_attention` (patients, query visit, key visit): AT-Attn, the mean over heads; rows of
      visits without a scan are NaN.
    - `mri_weights` (patients, visits): AT-Attn, the pooling weights of the fused sequence.
    - `grid_attention` (patients, grid points) and `grid_months` (grid points): CASCADE-Net, the
      mean over latent dimensions.
    - `mri_map`, `pet_map` (classes, time points, x, y, z) and `map_months` (time points):
      CASCADE-Net on volumes; attention carried back to voxels by gradients, averaged over the
      patients predicted as each class; NaN where there are none. `mri_mean`, `pet_mean` (x, y, z)
      are those patients' mean scans, as a backdrop, and `mri_patients`, `pet_patients` (classes,
      time points) count the patients behind each map.
    - `slots` and `scale_<name>`: AT-Attn; each visit's place on the grid, and its first few scales.
    - `gate`, and `tau_years` (heads): AT-Attn; the gate at each scan, and the learned τ.
    - `probabilities` and `without_<mechanism>` (patients, classes): the predictions, and those with
      one of `leaderboard.analyses.mechanisms.MECHANISMS` switched off.
    """

    repeat: int
    fold: int
    patients: np.ndarray
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True)
class Results:
    """A run's stored outputs. Every row of `run.rows` has every fold.

    - `predictions`: in an external validation, every fold's test part is the whole new cohort, and
      its validation part is the training run's, which fixes the thresholds.
    - `fits`: method, repeat, fold, fit_seconds (NaN if imported).
    - `curves`: method, repeat, fold, step, metric, value.
    - `patients`: patient, baseline_diagnosis, visits, mri_visits, follow_up_months, and those of
      sex, age, education, race, ethnicity, apoe4, site and phase that the cohort has.
    - `characteristics`: Table I, from `analyses.characteristics`; empty if the folder lacks it.
    """

    run: Run
    predictions: Predictions
    fits: pd.DataFrame
    curves: pd.DataFrame
    patients: pd.DataFrame
    explanations: dict[str, list[Explanation]] = field(default_factory=dict)
    # By row and fold: test probabilities as (disturbances, permutations, patients, classes).
    disturbed: dict[str, list[np.ndarray]] = field(default_factory=dict)
    characteristics: pd.DataFrame = field(default_factory=pd.DataFrame)
