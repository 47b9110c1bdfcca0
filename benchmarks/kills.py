"""Kill a tuning run at random moments; each resumed run must equal an uninterrupted one."""

import argparse
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

BENCH = [sys.executable, "-m", "bench"]
WAYS = ("SIGKILL to all", "Ctrl-C", "SIGKILL to the main process", "SIGKILL to the workers")


def start(arguments: list[str], home: Path) -> subprocess.Popen[bytes]:
    home.mkdir(exist_ok=True)
    return subprocess.Popen(
        [*BENCH, *arguments, "--out", "run"],
        cwd=home,
        env=os.environ | {"MLFLOW_TRACKING_URI": ""},
        stdout=subprocess.DEVNULL,
        start_new_session=True,
        # A background shell would have left it ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def kill(process: subprocess.Popen[bytes], way: str) -> None:
    with suppress(ProcessLookupError):
        if way == "SIGKILL to the workers":
            subprocess.run(["pkill", "-KILL", "-P", str(process.pid), "-f", "popen_loky"])
        elif way == "SIGKILL to the main process":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGINT if way == "Ctrl-C" else signal.SIGKILL)
    process.wait()


def outcome(home: Path) -> tuple[bytes, list[tuple[str, str]]]:
    """The predictions, and the name and status of every MLflow run."""
    with closing(sqlite3.connect(home / "mlflow.db")) as database:
        runs = sorted(database.execute("select name, status from runs"))
    return (home / "run" / "predictions.csv").read_bytes(), runs


def survivals(arguments: list[str], kills: int, home: Path) -> Iterator[tuple[str, float, bool]]:
    """For each kill: how, at what share of the run's time, and whether the outcome was the same."""
    started = time.monotonic()
    if start(arguments, home / "whole").wait():
        raise RuntimeError("the uninterrupted run failed")
    seconds, expected, rng = time.monotonic() - started, outcome(home / "whole"), random.Random(0)
    for number in range(kills):
        folder, way = home / str(number), WAYS[number % len(WAYS)]
        moment = (number + rng.random()) / kills
        process = start(arguments, folder)
        time.sleep(moment * seconds)
        kill(process, way)
        yield way, moment, start(arguments, folder).wait() == 0 and outcome(folder) == expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    kills = parser.parse_args().kills
    with TemporaryDirectory() as scratch:
        data = Path(scratch) / "data"
        subprocess.run([*BENCH, "data", "simulate", "--out", data, "--patients", "600"], check=True)
        arguments = ["tune", "--methods", "xgb,at_attn", "--trials", "2", "--preset", "quick"]
        arguments += ["--set", "at_attn.max_epochs=4", "--data", str(next(data.glob("*.csv")))]
        print("| Kill | At | Resumed to identical predictions and MLflow runs |\n|---|---|---|")
        for way, moment, same in survivals(arguments, kills, Path(scratch)):
            print(f"| {way} | {moment:.0%} | {'yes' if same else 'NO'} |", flush=True)


if __name__ == "__main__":
    main()
