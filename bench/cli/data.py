"""`bench data`: see what is read, export it, or simulate it."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from rich.console import Console

from protocols.errors import InputError

app = typer.Typer(help="Check, export or simulate a cohort.", no_args_is_help=True)

_DATA = typer.Argument(help="A table, a cohort.toml or a folder, as for --data.")


@app.command()
def check(
    path: Annotated[Path | None, _DATA] = None,
    protocol: Annotated[
        str | None, typer.Option(help="A name or a .toml file. Default: staging of this cohort.")
    ] = None,
    images: Annotated[Path | None, typer.Option(help="The output of bench preprocess.")] = None,
    study: Annotated[Path | None, typer.Option(help="A study file, as for bench run.")] = None,
) -> None:
    """Show what was read and who was left out, and refuse what a run would."""
    from bench.datasets import summary
    from bench.run.cohort import checked, study_task
    from bench.run.data import load_data
    from bench.study import read_study
    from protocols.protocol import load_protocol

    if path is None and study is None:
        raise InputError("Name the data to check, or give --study.")
    asked = read_study(study, data=path, protocol=protocol, images=images)
    rules = load_protocol(asked.protocol or "adni5fold")
    console = Console(markup=False, emoji=False, highlight=False)
    with TemporaryDirectory() as cache:
        # Every scan is opened, but only the smallest of copies is kept.
        dataset = load_data(asked, rules, Path(cache), (8, 8, 8))
    cohort = dataset.cohort
    print(*summary.describe_cohort(cohort), summary.describe_ignored(dataset), "", sep="\n")
    console.print(summary.inputs_table(cohort), "")
    task = study_task(
        cohort, asked, rules if study or protocol else summary.suited_protocol(cohort)
    )
    console.print(summary.funnel_table(task))
    try:
        checked(task)
    finally:
        print("", *summary.describe_task(task), sep="\n")


@app.command()
def export(
    path: Annotated[Path, _DATA], out: Annotated[Path, typer.Option(help="The CSV file to write.")]
) -> None:
    """Write the cohort as it was read, one row a visit."""
    from bench.datasets.export import export_dataset
    from bench.datasets.summary import describe_cohort

    dataset, where = export_dataset(path, out)
    print(*describe_cohort(dataset.cohort), where, sep="\n")


@app.command()
def simulate(
    out: Annotated[Path, typer.Option(help="The folder to write into.")],
    patients: Annotated[
        int | None, typer.Option(help="People in the table. Default: 1,600; conversion: 650.")
    ] = None,
    seed: int = 0,
    signal: Annotated[
        str,
        typer.Option(help="The inputs that carry signal about the labels: all, none, mri or pet."),
    ] = "all",
    kind: Annotated[str, typer.Option(help="staging, or conversion (MCI patients).")] = "staging",
    noise: Annotated[float, typer.Option(help="Scales the noise in tests and scans.")] = 1.0,
    form: Annotated[str, typer.Option(help="adnimerge, raw or bids.")] = "adnimerge",
    volumes: Annotated[
        str | None, typer.Option(help="Also write scans of this size, such as 24x28x24.")
    ] = None,
    biomarkers: Annotated[
        bool, typer.Option("--biomarkers", help="Add CSF: PTAU predicts, ABETA40 does not.")
    ] = False,
    sites: Annotated[int, typer.Option(help="Sites, which differ in patients and scanners.")] = 1,
) -> None:
    """Write a simulated cohort in one of ADNI's formats."""
    from bench.datasets import simulation
    from bench.datasets.simulation.files import check_form

    if volumes is not None and not re.fullmatch(r"\d{1,3}(x\d{1,3}){2}", volumes):
        raise InputError(f"--volumes {volumes!r} is not three sizes. Write it as 24x28x24.")
    check_form(form)
    cohort = simulation.simulate(kind, patients, seed, signal, noise, biomarkers, sites)
    images = out / "images"
    if volumes:
        from bench.imaging.simulation.phantom import write_volumes

        x, y, z = map(int, volumes.split("x"))
        write_volumes(cohort.scans, images, (x, y, z), seed)
    # Scans that stay must keep the table that they belong to.
    data = simulation.write_simulation(cohort, out, form, images.exists() and not volumes)
    if data != (usual := out / simulation.FORMS[form][1]):
        print(f"Kept {usual}, which was edited or holds other data. The new one is {data}.")
    options = f"--data {data}" + (f" --images {images}" if volumes else "")
    table = cohort.table
    print(f"Wrote {table['RID'].nunique():,} simulated patients with {len(table):,} visits.")
    print(f"Use them with {options}")
