"""Each reader and the simulator, on a cohort and on one ten times as large.

The baseline is the library call that loads the same files and checks nothing.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import rdata

from bench.datasets.adni.columns import MRI, SCALES, STATIC
from bench.datasets.read import read_dataset
from bench.datasets.simulation import FORMS, Simulation, simulate, write_simulation

DESCRIPTION = f"""
table = "visits.csv"
patient = "PTID"
time = {{ column = "EXAMDATE", unit = "date" }}
diagnosis = {{ column = "DX", classes = ["CN", "MCI", "Dementia"] }}
scales = {list(SCALES)}
static = {list(STATIC)}
mri = {list(MRI)}
"""
LOADERS: dict[str, Callable[[Path], object]] = {
    ".csv": pd.read_csv,
    ".tsv": pd.read_table,
    ".xlsx": lambda path: pd.read_excel(path, engine="calamine"),
    ".parquet": pd.read_parquet,
    ".rda": rdata.read_rda,
}


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def write_inputs(simulation: Simulation, root: Path) -> dict[str, Path]:
    paths = {form: write_simulation(simulation, root / form, form) for form in FORMS}
    for name in ("xlsx", "parquet", "rda", "toml"):
        (root / name).mkdir()
        paths[name] = root / name / f"visits.{name}"
    table = simulation.table
    table.to_excel(paths["xlsx"], index=False)
    table.to_parquet(paths["parquet"])
    text = table.select_dtypes(exclude="number").astype(str).fillna("").astype(object)
    rdata.write_rda(paths["rda"], {"adnimerge": text.join(table.select_dtypes("number") * 1.0)})
    table.to_csv(root / "toml" / "visits.csv", index=False)
    paths["toml"].write_text(DESCRIPTION)
    return paths


def load_plainly(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.suffix in LOADERS:
            LOADERS[path.suffix](path)


def measure(patients: int) -> dict[str, str]:
    cells = {"simulate": f"{seconds(simulate, 'staging', patients):.2f} | -"}
    with TemporaryDirectory() as root:
        for name, path in write_inputs(simulate(patients=patients), Path(root)).items():
            ours, plain = seconds(read_dataset, path), seconds(load_plainly, path.parent)
            cells[f"read {name}"] = f"{ours:.2f} | {plain:.2f}"
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, default=400)
    count = parser.parse_args().patients
    measure(10)  # imports
    small, large = measure(count), measure(10 * count)
    print(
        f"| CPU seconds | {count:,} patients | plain load | {10 * count:,} patients | plain load |"
    )
    print("|---|---:|---:|---:|---:|")
    for name in small:
        print(f"| {name} | {small[name]} | {large[name]} |")


if __name__ == "__main__":
    main()
