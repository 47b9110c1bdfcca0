"""Every method on six tasks of four real cohorts, in one leaderboard."""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import api

TASKS = {
    "paquid": ("paquid/paquid.rda", "paquid5fold"),
    "paquid-forecast": ("paquid/paquid.rda", "paquid-conversion"),
    "paq1000-forecast": ("cohorts/paq1000", "cohorts/paq1000/conversion.toml"),
    "cav": ("cohorts/cav", "staging5fold"),
    "cav-forecast": ("cohorts/cav", "cohorts/cav/conversion.toml"),
    "dti": ("cohorts/dti", "staging5fold"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--keep", type=Path, help="a folder to work in and leave behind")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        print(f"Skipped: the open cohorts are not in {arguments.data}.")
        return
    with TemporaryDirectory() as scratch:
        home = arguments.keep or Path(scratch)
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{scratch}/mlflow.db"
        for name, (data, protocol) in TASKS.items():
            rules = arguments.data / protocol if protocol.endswith(".toml") else protocol
            api.run("all", rules, data=arguments.data / data, preset="quick", out=home / name)
        # The 1,000 are drawn from the same study as the 500, under other ids.
        overlap = [[home / "paquid", home / "paq1000-forecast"]]
        runs = [home / name for name in TASKS]
        api.compare(runs, home / "all", reference="history_lr", same_patients=overlap)


if __name__ == "__main__":
    main()
