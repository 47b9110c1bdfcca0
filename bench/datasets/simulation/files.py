"""Write a simulation as a download, and read it back."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.datasets.dataset import Dataset
from bench.datasets.read import read_dataset
from bench.datasets.simulation.cohort import Simulation
from bench.datasets.simulation.forms import as_adnimerge, as_bids, as_raw_tables
from protocols.errors import InputError

# Each form's files, and what --data takes.
FORMS = {
    "adnimerge": (as_adnimerge, "ADNIMERGE.csv"),
    "raw": (as_raw_tables, "tables"),
    "bids": (as_bids, "BIDS"),
}


def write_simulation(simulation: Simulation, folder: Path, form: str = "adnimerge") -> Path:
    """Returns what `--data` takes. A target that holds other data is refused."""
    if form not in FORMS:
        raise InputError(f"Unknown --form {form!r}. Choose one of {', '.join(FORMS)}.")
    write, name = FORMS[form]
    target = folder / name
    files = {target / part: text.encode() for part, text in write(simulation).items()}
    try:
        for path in filter(Path.is_file, [target, *target.rglob("*")]):
            if path not in files or path.read_bytes() != files[path]:
                raise InputError(f"{path} holds other data. Choose a new folder for --out.")
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Check --out.") from None
    return target


def simulated_dataset(simulation: Simulation) -> Dataset:
    """The simulation as the ADNIMERGE reader sees it."""
    with TemporaryDirectory() as folder:
        dataset = read_dataset(write_simulation(simulation, Path(folder)))
    return replace(dataset, folder=Path())
