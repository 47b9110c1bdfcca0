"""Put the installed package through a small main job and a preprocessing, in an empty folder."""

import csv
import os
import sqlite3
import subprocess
import sys
from contextlib import chdir, closing
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from nilearn.datasets import load_mni152_template
from scipy import ndimage

# With `cox`, which needs another protocol, one method of each library.
METHODS = "lr,svm,xgb,lgbm,history_tabm,ft_transformer,cascade_net_clinical"
RUN = "--data cohort/ADNIMERGE.csv --preset quick --out run --jobs 1"


def bench(command: str) -> None:
    subprocess.run([Path(sys.executable).with_name("bench"), *command.split()], check=True)


def main_job() -> None:
    bench("data simulate --out cohort --patients 150")
    bench(f"run --methods {METHODS} {RUN}")
    bench(f"tune --methods lr --trials 2 {RUN}")
    bench("data simulate --out other --patients 40 --seed 1")
    bench("predict run --data other/ADNIMERGE.csv --different-people --out other.csv --jobs 1")
    bench("run --methods cox --protocol conversion5fold --jobs 1")
    with Path("run/leaderboard.csv").open() as table:
        aucs = {row["method"]: float(row["roc_auc_mean"]) for row in csv.DictReader(table)}
    print(aucs)
    assert len(aucs) == len(METHODS.split(",")) + 1 and min(aucs.values()) > 0.6
    # A run only warns when MLflow fails.
    with closing(sqlite3.connect("mlflow.db")) as database:
        logged = database.execute("SELECT value FROM metrics WHERE key = 'roc_auc_mean'")
        assert {round(auc, 3) for (auc,) in logged} >= {round(auc, 3) for auc in aucs.values()}


def simulated_head() -> np.ndarray:
    """The template's brain inside shells of fluid, bone and scalp, at 1 mm."""
    brain = np.pad(load_mni152_template().get_fdata(), 6)
    mm = ndimage.distance_transform_edt(~ndimage.binary_fill_holes(brain > 0))
    head = np.select([mm == 0, mm < 3, mm < 8, mm < 13], [brain, 0.2, 0.08, 0.9])
    return 1000 * head + np.random.default_rng(0).rayleigh(10, head.shape)


def preprocessing() -> None:
    import SimpleITK as sitk

    Path("dicom").mkdir()
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    # DICOM's axes point left, back and up.
    for height, pixels in enumerate(simulated_head()[::-1, ::-1].T):
        image = sitk.GetImageFromArray(pixels[None].astype(np.int16))
        image.SetOrigin((0, 0, height))
        tags = {
            "0008|0018": f"1.2.3.1.{height + 1}",  # the ids of the slice, study and series
            "0020|000d": "1.2.3",
            "0020|000e": "1.2.3.1",
            "0008|0020": "20120307",  # the date, time and modality
            "0008|0030": "102030",
            "0008|0060": "MR",
            "0020|0011": "1",  # the numbers of the series and slice
            "0020|0013": str(height + 1),
            "0020|0032": f"0\\0\\{height}",  # position and orientation
            "0020|0037": "1\\0\\0\\0\\1\\0",
        }
        for tag, value in tags.items():
            image.SetMetaData(tag, value)
        writer.SetFileName(f"dicom/{height}.dcm")
        writer.Execute(image)
    bench("preprocess dicom --modality mri --out images --jobs 1")
    assert b"brain extraction" in Path("images/qc.csv").read_bytes()


if __name__ == "__main__":
    print(sys.version, *sorted({f"{d.name}=={d.version}" for d in distributions()}), flush=True)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.pop("PYTHONPATH", None)
    with TemporaryDirectory() as scratch, chdir(scratch):
        if find_spec("deepbet"):
            preprocessing()
        main_job()
    print("The installed package works.")
