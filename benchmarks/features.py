"""Each feature by the command line and the API, on a cohort and on one ten times as large.

The methods are cheap, so that the times are the features'. The baseline is the first row's plain
run. Every run writes its report, with subgroups, and logs to MLflow.
"""

import argparse
import os
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from bench import api
from bench.datasets.read import read_dataset
from bench.datasets.simulation import simulate, write_simulation
from benchmarks.default_run import measure
from protocols.duplicates import refuse_duplicates
from protocols.giveaways import refuse_giveaways
from protocols.protocol import load_protocol
from protocols.task import make_task

DATA, OTHER, MCI = (f"{name}/ADNIMERGE.csv" for name in ("data", "other", "mci"))
PAIR = "lr,last_visit"
FILES = {
    "sites.toml": 'split_by = "site"',
    "study.toml": f"""
        data = "{DATA}"
        compare = [["full", "base"]]
        importance = ["full"]
        inputs.csf = ["ABETA40", "PTAU"]
        rows.full = {{ method = "history_lr" }}
        rows.base = {{ method = "history_lr", without = ["csf"] }}
    """,
}
# A command, and any call that does the same. Later ones use the folders of earlier ones.
FEATURES: dict[str, tuple[str, Callable[[], object] | None]] = {
    "A plain run; in the API, from a DataFrame": (
        f"run --methods {PAIR} --data {DATA} --out plain",
        lambda: api.run(PAIR, data=pd.read_csv(DATA), out="frame", quiet=True),
    ),
    "A study with a comparison and importance": (
        "run --study study.toml --out study",
        lambda: api.run(study="study.toml", out="study-api", quiet=True),
    ),
    "`split_by` 20 sites": (
        f"run --methods {PAIR} --protocol sites.toml --data {DATA} --out sites",
        lambda: api.run(PAIR, "sites.toml", data=DATA, out="sites-api", quiet=True),
    ),
    "A censored forecast, with `cox`": (
        f"run --methods lr,cox --protocol conversion5fold --data {MCI} --out forecast",
        lambda: api.run("lr,cox", "conversion5fold", data=MCI, out="forecast-api", quiet=True),
    ),
    "`report --compare`": (
        "report plain --compare last_visit,lr",
        lambda: api.report("frame", compare="last_visit,lr", quiet=True),
    ),
    "`import`": (
        "import plain theirs.csv",
        lambda: api.import_predictions("frame", "theirs.csv", quiet=True),
    ),
    "`predict`, with its validation": (
        f"predict plain --methods {PAIR} --data {OTHER} --different-people --out new.csv",
        lambda: api.predict(
            "frame", OTHER, "new-api.csv", methods=PAIR, different_people=True, quiet=True
        ),
    ),
    "`compare`": (
        "compare plain forecast --out both",
        lambda: api.compare(["plain", "forecast"], "both-api", quiet=True),
    ),
    "`data check`": (f"data check {DATA}", None),
}


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def write_inputs(scale: int) -> None:
    for file, simulation in {
        DATA: simulate("staging", 1600 * scale, biomarkers=True, sites=20),
        OTHER: simulate("staging", 1600 * scale, seed=1),
        MCI: simulate("conversion", 650 * scale, seed=2),
    }.items():
        write_simulation(simulation, Path(file).parent)
    for name, text in FILES.items():
        Path(name).write_text(text)


def timings(scale: int) -> pd.DataFrame:
    """Seconds by feature and route, in the working directory."""
    write_inputs(scale)
    found = {}
    for name, (command, call) in FEATURES.items():
        if name == "`import`":
            table = pd.read_csv("plain/predictions.csv", dtype=str).query("method == 'lr'")
            table.assign(method="theirs").to_csv("theirs.csv", index=False)
        found[name] = measure(command.split(), Path())[0], call and seconds(call)
    task = make_task(read_dataset(Path(DATA)).cohort, load_protocol("adni5fold"), 0)
    found["The duplicate check"] = None, seconds(lambda: refuse_duplicates(task.data.patients))
    found["The giveaway check"] = None, seconds(lambda: refuse_giveaways(task.data, ()))
    return pd.DataFrame(found, ["Command", "API"], dtype=float).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="an empty folder to work in and leave behind")
    keep = parser.parse_args().keep
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    columns = {}
    with TemporaryDirectory() as scratch:
        for scale in (1, 10):
            home = (keep or Path(scratch)) / f"{scale}x"
            home.mkdir(parents=True)
            with chdir(home):
                columns[scale] = timings(scale)
    print("| Seconds for 1,600 people (650 in a forecast) | Command | 10x | API | 10x |")
    print("|---|--:|--:|--:|--:|")
    for name in columns[1].index:
        times = [columns[scale].at[name, route] for route in columns[1] for scale in columns]
        print(f"| {name} |", *("- |" if pd.isna(t) else f"{t:.1f} |" for t in times))


if __name__ == "__main__":
    main()
