"""A small made-up cohort, and methods that misbehave on request, for tests of whole commands."""

import sys

import numpy as np
import pandas as pd

from bench import cli
from bench.run import pipeline
from bench.store.folder import RunFolder
from bench.store.load import load_run
from bench.study import read_study
from bench.terminal import Terminal
from leaderboard.board import build_board
from protocols.protocol import load_protocol

DESCRIPTION = """
table = "visits.csv"
patient = "id"
time = { column = "month", unit = "months" }
diagnosis = { column = "stage", classes = ["well", "ill"] }
scales = ["memory", "fluency"]
static = ["age", "sex"]
"""

METHODS = '''
import os
import signal
from pathlib import Path

from methods.estimator import Logistic

HERE = Path(__file__).parent


class Mine(Logistic):
    """Counts its fits."""

    def fit(self, train, validation):
        with (HERE / "fits.log").open("a") as log:
            print(self.name, file=log)
        super().fit(train, validation)


class Broken(Logistic):
    def fit(self, train, validation):
        if (HERE / "mended").exists():
            return super().fit(train, validation)
        raise KeyError(str(train.patients.ids[0]))


class Unsure(Logistic):
    def predict_proba(self, patients):
        return super().predict_proba(patients) * float("nan")


class DiesOnce(Logistic):
    def fit(self, train, validation):
        if not (HERE / "died").exists():
            (HERE / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        super().fit(train, validation)


class Slow(Logistic):
    uses_torch = True

    def estimate_seconds(self, train, validation):
        return {"fit": 1e6}


class Misspelt(Logistic):
    space = {"c": (0.1, 1.0)}


class Hostile(Logistic):
    name = "=<b>x</b>/../$y_"
'''


def visits(patients=80, seed=0, prefix="patient-"):
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(patients):
        ill, age, sex = number % 2, rng.integers(60, 90), rng.choice(["F", "M"])
        for month in range(0, 12 * rng.integers(1, 4), 12):
            memory, fluency = rng.normal(25 - 4 * ill, 3, size=2).round(2)
            stage = ["well", "ill"][ill]
            rows.append((f"{prefix}{number:03}", month, stage, memory, fluency, age, sex))
    return pd.DataFrame(rows, columns=["id", "month", "stage", "memory", "fluency", "age", "sex"])


def write_cohort(folder, table=None):
    folder.mkdir(exist_ok=True)
    (visits() if table is None else table).to_csv(folder / "visits.csv", index=False)
    (folder / "cohort.toml").write_text(DESCRIPTION)
    return folder / "cohort.toml"


def write_methods(folder):
    (folder / "mine.py").write_text(METHODS)
    return folder / "mine.py"


def bench(*arguments):
    """The command's exit status."""
    before, sys.argv = sys.argv, ["bench", *map(str, arguments)]
    try:
        cli.main()
    except SystemExit as exit:
        return exit.code
    finally:
        sys.argv = before


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def train(methods, data, out, protocol="staging5fold", **options):
    """A run without its report and MLflow: how many fits it did, and its board."""
    study = read_study(options, methods=methods, data=data, jobs=1, device="cpu")
    folder, fits, rules = RunFolder(out), [], load_protocol(protocol)
    with folder.locked():
        failures = pipeline.train(
            study, rules, folder, Terminal(), lambda _, u, *__: fits.append(u)
        )
    assert not failures
    return len(fits), build_board(load_run(folder).results())
