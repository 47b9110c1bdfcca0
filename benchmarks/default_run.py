"""The default leaderboard through the command line: cold, again, and what its bookkeeping costs."""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from bench.options import Compute
from bench.parallel.pool import open_pool
from bench.run.fitting import build
from bench.store.folder import RunFolder
from bench.store.load import load_run
from methods import registry
from methods.contract import Context
from protocols.atomic import atomically

RUN = ["run", "--methods", "all", "--protocol", "adni5fold", "--out", "run"]


def measure(arguments: list[str], home: Path, database: str = "mlflow.db") -> tuple[float, float]:
    """Seconds, and the peak memory in GB of all its processes together."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "bench", *arguments],
        cwd=home,
        env=os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{database}"},
        stdout=subprocess.DEVNULL,
    )
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.25):
                raise RuntimeError(f"bench {' '.join(arguments)} failed")
            return time.perf_counter() - started, peak / 1e9
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))


def store_again(job: tuple[str, dict, Path], _: None) -> float:
    """How long a unit's model takes to be serialised, written and synced."""
    name, settings, folder = job
    method = build(registry.load(name), settings, Context())
    method.load(folder / "model")
    result = (folder / "result.json").read_bytes()
    with TemporaryDirectory(dir=folder.parent) as scratch:
        started = time.perf_counter()
        with atomically(Path(scratch) / "unit") as draft:
            draft.mkdir()
            method.save(draft)
            (draft / "result.json").write_bytes(result)
        return time.perf_counter() - started


def store_seconds(store: RunFolder) -> float:
    """Reading every result, and writing every unit on the run's workers."""
    started = time.perf_counter()
    loaded = load_run(store)
    seconds = time.perf_counter() - started
    for uses_torch in (True, False):
        with open_pool(Compute(device="cpu"), None, uses_torch) as pool:
            jobs = [
                pool.submit(store_again, (name, row.settings, store.unit(row, u.repeat, u.fold)))
                for name, row in loaded.record.rows.items()
                for u in loaded.units[name]
                if registry.load(name).uses_torch == uses_torch
            ]
            seconds += sum(job.result() for job in jobs) / pool.size
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="an empty folder to work in and leave behind")
    with TemporaryDirectory() as scratch:
        home = parser.parse_args().keep or Path(scratch)
        home.mkdir(exist_ok=True)
        cold, memory = measure(RUN, home)
        again, _ = measure(RUN, home)
        report, _ = measure(["report", "run"], home)
        mlflow = measure(["report", "run"], home, "fresh.db")[0] - report
        store = store_seconds(RunFolder(home.resolve() / "run"))
        print("| Work | Measured |\n|---|---|")
        print(f"| cold | {cold:.0f} s, {memory:.1f} GB |\n| again | {again:.1f} s |")
        print(f"| bench report | {report:.1f} s |")
        print(f"| store, MLflow | {store:.1f} s, {mlflow:.1f} s: {(store + mlflow) / cold:.1%} |")
        for command in ("--help", "methods"):
            seconds = sorted(measure([command], home)[0] for _ in range(5))[2]
            print(f"| bench {command} | {seconds:.2f} s |")


if __name__ == "__main__":
    main()
