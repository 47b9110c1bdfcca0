"""How format1.tar.xz was written. This runs on commit 65b8a93 only, from an empty folder.

Every patient is simulated. `expected/` holds what that release's `report` and `predict` gave.
In the archive, that folder's path is replaced by /study.
"""

import shutil
from pathlib import Path

import pandas as pd
from bench.imaging.phantom import simulated_volumes, write_volumes

from bench import api
from bench.datasets.simulation import simulate, write_simulation
from bench.imaging.nifti import write_volume
from bench.imaging.preprocessing.batch import preprocess_scans
from methods import registry

OWN_METHOD = '''from sklearn.ensemble import ExtraTreesClassifier

from methods.estimator import EstimatorMethod
from released_sizes import TREES


class Own(EstimatorMethod):
    """Extremely randomised trees."""

    def estimator(self):
        return ExtraTreesClassifier(TREES, min_samples_leaf=3)
'''
SMALL = {"width": 8, "max_epochs": 3, "n_estimators": 10, "max_rounds": 10, "members": 2}


def small(methods):
    entries = registry.select(methods.split(","))
    return {f"all.{k}": v for k, v in SMALL.items() if any(k in e.method.defaults for e in entries)}


def run(name, methods, protocol, cohort, settings=None, **options):
    settings = small(methods) | (settings or {})
    options |= {"data": f"{cohort}/ADNIMERGE.csv", "out": f"runs/{name}", "preset": "quick"}
    assert not api.run(methods, f"{protocol}.toml", settings=settings, **options).failed


def record(name, cohort, methods="all", **options):
    api.report(f"runs/{name}")
    (expected := Path("expected", name)).mkdir(parents=True)
    for table in ("folds", "predictions", "scores", "leaderboard", "comparisons"):
        shutil.copy(f"runs/{name}/{table}.csv", expected)
    options |= {"methods": methods, "different_people": True, "same_units": True}
    found = api.predict(f"runs/{name}", f"{cohort}/ADNIMERGE.csv", expected / "new.csv", **options)
    assert not found.failed
    if found.validation:
        found.validation.scores.to_csv(expected / "new_scores.csv", index=False)
        shutil.rmtree(found.validation.folder)
    for figure in [*Path("runs", name).glob("report/*.pdf"), *Path("runs", name).glob("*/*.svg")]:
        if figure.stem != "funnel":
            figure.unlink()
    shutil.rmtree(f"runs/{name}/cache")


def preprocess(simulation):
    ids = simulation.table.assign(patient=simulation.table["RID"].astype(str))
    ids = ids.groupby("patient")["PTID"].first()
    scans = simulation.scans.query("modality == 'mri' and scheduled == 0").join(ids, "patient")[-2:]
    for scan, volume in zip(
        scans.itertuples(), simulated_volumes(scans, (48, 56, 48), 0), strict=True
    ):
        folder = f"download/ADNI/{scan.PTID}/MPRAGE/{scan.date:%F}_10_20_30.0/I{scan.Index}"
        Path(folder).mkdir(parents=True)
        name = f"ADNI_{scan.PTID}_MR_MPRAGE_Br_20130101120000000_S77_I{scan.Index}.nii.gz"
        write_volume(Path(folder, name), volume, simulated=True)
    preprocess_scans(Path("download"), Path("preprocessed"), [], None, True, 1)
    shutil.rmtree("download")


def main():
    Path("released_own.py").write_text(OWN_METHOD)
    Path("released_sizes.py").write_text("TREES = 5\n")
    for name, base in {"staging": "adni5fold", "forecast": "conversion5fold"}.items():
        Path(f"{name}.toml").write_text(f'extends = "{base}"\nfolds = 2\n')
    cohorts = {
        "train": simulate("staging", 60, 0),
        "new": simulate("staging", 30, 1),
        "mci": simulate("conversion", 80, 0),
        "new_mci": simulate("conversion", 40, 1),
    }
    for name, simulation in cohorts.items():
        write_simulation(simulation, Path(name), "adnimerge")
    mri = cohorts["train"].scans.query("modality == 'mri' and scheduled <= 12")
    write_volumes(mri, Path("train/images"), (8, 8, 8), 0)
    preprocess(cohorts["new"])

    run("measures", "all,released_own.py:Own", "staging", "train")
    run("measures", "rf", "staging", "train", trials=2)
    theirs = pd.read_csv("runs/measures/predictions.csv").query("method == 'svm'")
    theirs.assign(method="theirs").to_csv("theirs.csv", index=False)
    api.import_predictions("runs/measures", "theirs.csv")
    record("measures", "new", "all,released_own.py:Own")

    run("forecast", "lr,svm,rf,history_ensemble,cascade_net", "forecast", "mci")
    record("forecast", "new_mci")

    settings = {"concat_fusion.encoder_mode": "end-to-end"}
    methods = "history_lr,at_attn,concat_fusion,cascade_net"
    run("volumes", methods, "staging", "train", settings, images="train/images")
    record("volumes", "new", images="preprocessed")


if __name__ == "__main__":
    main()
