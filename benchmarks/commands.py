"""Whole commands beside those of an earlier commit, with the same libraries and data."""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

import pandas as pd

from bench.datasets.simulation import simulate, write_simulation
from benchmarks.default_run import RUN, measure

ROOT = Path(__file__).parents[1]
PAQUID = ROOT.parent / "shared" / "data" / "paquid" / "paquid.rda"
NETWORKS, EPOCHS = ("at_attn", "cascade_net", "neural_ode", "ft_transformer"), 4


def new_home(checkout: Path, scratch: Path) -> Path:
    """An empty folder, for commands that use the code of `checkout`."""
    os.environ["PYTHONPATH"] = str(checkout)
    return Path(mkdtemp(dir=scratch))


def fit_seconds(home: Path) -> pd.Series:
    return pd.read_csv(home / "run" / "leaderboard.csv", index_col="method")["fit_seconds_mean"]


def small(checkout: Path, scratch: Path) -> dict[str, float]:
    if not PAQUID.exists():
        print(f"Skipped: {PAQUID} is missing.", file=sys.stderr)
        return {}
    run = ["run", "--methods", "lr,last_visit,history_lr", "--protocol", "paquid5fold"]
    run += ["--data", str(PAQUID), "--out"]
    home = new_home(checkout, scratch)
    first, *later = (measure([*run, f"run{number}"], home)[0] for number in range(6))
    return {"PAQUID, creating MLflow's database, s": first, "PAQUID, s": median(later)}


def networks(checkout: Path, scratch: Path) -> dict[str, float]:
    run = ["run", "--methods", ",".join(NETWORKS), "--data", str(scratch / "ADNIMERGE.csv")]
    run += [f"--set={name}.max_epochs={EPOCHS}" for name in NETWORKS]
    measure([*run, "--out", "run"], home := new_home(checkout, scratch))
    return {f"`{name}`, s an epoch": fit_seconds(home)[name] / EPOCHS for name in NETWORKS}


def default(checkout: Path, scratch: Path) -> dict[str, float]:
    seconds, gigabytes = measure(RUN, new_home(checkout, scratch))
    return {"Default run, s": seconds, "Default run, GB": gigabytes}


def long(checkout: Path, scratch: Path) -> dict[str, float]:
    home, started = new_home(checkout, scratch), time.perf_counter()
    with ThreadPoolExecutor() as background:
        run = background.submit(measure, [*RUN, "--data", str(scratch / "ADNIMERGE.csv")], home)
        while not (run.done() or (home / "run" / "leaderboard.html").exists()):
            time.sleep(0.5)
        found = {"Long run, first leaderboard, s": time.perf_counter() - started}
        seconds, gigabytes = run.result()
    found |= {"Long run, minutes": seconds / 60, "Long run, GB": gigabytes}
    return found | {f"Long run, `{name}`, s a fit": s for name, s in fit_seconds(home).items()}


WORK = {work.__name__: work for work in (small, networks, default, long)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"of {', '.join(WORK)}; by default all but long")
    parser.add_argument("--beside", default="65b8a93", help="the commit, or '' for none")
    parser.add_argument("--keep", type=Path, help="an empty folder to work in and leave behind")
    options = parser.parse_args()
    chosen = [WORK[name] for name in options.work] or [small, networks, default]
    with TemporaryDirectory() as folder:
        scratch, checkouts = (options.keep or Path(folder)).resolve(), {"Now": ROOT}
        write_simulation(simulate(), scratch)
        if commit := options.beside:
            subprocess.run(["git", "clone", "--quiet", ROOT, scratch / commit], check=True)
            subprocess.run(["git", "checkout", "--quiet", commit], cwd=scratch / commit, check=True)
            checkouts = {commit: scratch / commit} | checkouts
        print("| Work |", *(f"{name} |" for name in checkouts))
        print("|---|" + "--:|" * len(checkouts))
        for work in chosen:
            table = pd.DataFrame({name: work(code, scratch) for name, code in checkouts.items()})
            for name, row in table.iterrows():
                print(f"| {name} |", *(f"{value:.3g} |" for value in row), flush=True)


if __name__ == "__main__":
    main()
