"""The timestamp-shuffled ablation."""

from dataclasses import replace

import numpy as np

from protocols.hashing import derive_seed
from protocols.patients import Patients


def shuffle_times(patients: Patients) -> Patients:
    """Permute each patient's visit times by a seed of that patient's own; values stay in place."""
    seeds = np.fromiter(map(derive_seed, patients.ids), np.uint64, len(patients))
    keys = (seeds[patients.owner] << 32) + patients.order.astype(np.uint64)
    # SplitMix64's mixer: a random number for each visit, whoever else is in the cohort.
    keys = (keys ^ (keys >> 30)) * 0xBF58476D1CE4E5B9
    keys = (keys ^ (keys >> 27)) * 0x94D049BB133111EB
    return replace(patients, months=patients.months[np.lexsort((keys, patients.owner))])
