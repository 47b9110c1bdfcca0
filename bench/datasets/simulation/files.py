"""Write a simulation as a download, and read it back."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.datasets.dataset import Dataset
from bench.datasets.named import not_found
from bench.datasets.read import read_dataset
from bench.datasets.simulation.cohort import Simulation
from bench.datasets.simulation.forms import as_adnimerge, as_bids, as_raw_tables
from bench.datasets.simulation.measures import BIOMARKERS
from protocols.atomic import replace_unless_edited, scratch_beside, versions, written_files
from protocols.errors import InputError

# Each form's files, and what --data takes.
FORMS = {
    "adnimerge": (as_adnimerge, "ADNIMERGE.csv"),
    "raw": (as_raw_tables, "tables"),
    "bids": (as_bids, "BIDS"),
}


def write_simulation(
    simulation: Simulation, folder: Path, form: str = "adnimerge", keep_earlier: bool = False
) -> Path:
    """Write one form of a simulation into `folder`, and return what `--data` takes.

    It replaces an unchanged earlier simulation, unless `keep_earlier`. Other data is kept whole,
    and the new file or folder goes beside it as NAME.new, so that two cohorts are never mixed.
    """
    check_form(form)
    write, name = FORMS[form]
    files = {part: text.encode() for part, text in write(simulation).items()}
    try:
        ours = {
            folder / n for n, same in written_files(folder).items() if same and not keep_earlier
        }
        target = next(path for path in versions(folder / name) if _is_free(path, files, ours))
        with scratch_beside(target) as drafts:
            for part, content in files.items():
                (drafts / target.name / part).parent.mkdir(parents=True, exist_ok=True)
                (drafts / target.name / part).write_bytes(content)
            replace_unless_edited(drafts, folder)
        for stale in {*target.rglob("*")} & ours - {target / part for part in files}:
            stale.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {folder / name}: {error.strerror}. Check --out.") from None
    return target


def check_form(form: str) -> None:
    if form not in FORMS:
        raise InputError(f"Unknown --form {form!r}. Choose one of {', '.join(FORMS)}.")


def _is_free(target: Path, files: dict[str, bytes], ours: set[Path]) -> bool:
    new = {target / part: content for part, content in files.items()}
    there = filter(Path.is_file, [target, *target.rglob("*")])
    return all(path in ours or path.read_bytes() == new.get(path) for path in there)


def simulated_dataset(simulation: Simulation, **named: Sequence[str]) -> Dataset:
    """The simulation as the ADNIMERGE reader sees it. `named` are columns, as it takes them."""
    for name in chain(*named.values()):
        if name not in simulation.table:
            advice = f" Its biomarkers are {' and '.join(BIOMARKERS)}; any other needs --data."
            raise not_found(name, "the simulated cohort", simulation.table, advice)
    with TemporaryDirectory() as folder:
        dataset = read_dataset(
            write_simulation(simulation, Path(folder)), True, description=None, **named
        )
    return replace(dataset, folder=Path())
