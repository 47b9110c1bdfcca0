"""Small made-up studies and image folders."""

import nibabel as nib
import numpy as np
import pandas as pd

from bench.datasets.dataset import Dataset
from protocols.cohort import Cohort, Source
from protocols.patients import Patients
from protocols.streams import Columns

START = pd.Timestamp("2012-01-01")
NAN = float("nan")


def day(number):
    return START + pd.Timedelta(days=number)


def make_study(folder, visits, kind="adni", **paths):
    """`visits` maps each patient to their (scheduled month, day) pairs."""
    months, days = np.array([visit for held in visits.values() for visit in held], float).T
    patients = Patients(
        ids=np.array(list(visits)),
        counts=np.array([len(held) for held in visits.values()]),
        months=days / 30.4,
        slots=np.zeros(len(days), int),
        scales=Columns((), np.zeros((len(days), 0))),
        static=Columns((), np.zeros((len(visits), 0))),
    )
    cohort = Cohort(patients, np.zeros(len(days), int), months, ("CN",), Source("made up", kind))
    return Dataset(
        cohort, pd.DataFrame({"date": START + pd.to_timedelta(days, "D"), **paths}), folder
    )


def noise(seed, shape=(6, 8, 4)):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def save(path, values, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(values, np.eye(4) if affine is None else affine).to_filename(path)
    return path
