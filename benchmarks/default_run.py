"""The default leaderboard through the command line: cold, again, and what its bookkeeping costs."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import loky
import psutil

from bench.store.folder import RunFolder, writing_unit
from bench.store.load import load_run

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


def store_seconds(store: RunFolder) -> float:
    """Reading every result, and a worker's share of copying, hashing and syncing every unit."""
    started = time.perf_counter()
    loaded = load_run(store)
    read, rewritten = time.perf_counter(), shutil.ignore_patterns("result.json")
    with TemporaryDirectory(dir=store.root) as scratch:
        for name, units in loaded.units.items():
            for unit in units:
                folder = store.unit(loaded.record.rows[name], unit.repeat, unit.fold)
                with writing_unit(Path(scratch, f"{name}-{folder.name}"), unit) as draft:
                    shutil.copytree(folder, draft, ignore=rewritten, dirs_exist_ok=True)
        return read - started + (time.perf_counter() - read) / loky.cpu_count()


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
