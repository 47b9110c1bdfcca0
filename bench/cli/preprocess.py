"""`bench preprocess`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from protocols.errors import InputError

EXTRA = ("dcm2niix", "deepbet", "SimpleITK")


def preprocess(
    source: Annotated[
        Path, Argument(metavar="INPUT", help="One scan, or an ADNI, BIDS or CAPS folder.")
    ],
    out: Annotated[Path, Option(help="The folder to write, which --images then takes.")],
    lists: Annotated[
        list[Path] | None, Option("--list", help="An ADNI image list that lies outside INPUT.")
    ] = None,
    modality: Annotated[
        Literal["mri", "pet"] | None, Option(help="What the scans are, where no name says so.")
    ] = None,
    any_scanner: Annotated[
        bool, Option("--any-scanner", help="Keep MRI that is not 3 T or has slices over 1.5 mm.")
    ] = False,
    jobs: Annotated[
        int | None, Option(min=1, help="Scans at a time, 2 GB each. Default: the cores, up to 4.")
    ] = None,
) -> None:
    """Turn T1 and FDG-PET scans into z-scored brains in MNI space."""
    if missing := [name for name in EXTRA if find_spec(name) is None]:
        raise InputError(
            f"Preprocessing needs {', '.join(missing)}. "
            "Install the imaging extra, in the checkout: pip install '.[imaging]'"
        )
    from bench.imaging.preprocessing.batch import preprocess_scans
    from bench.imaging.preprocessing.report import PAGE, summary

    outcomes = preprocess_scans(source, out, lists or [], modality, any_scanner, jobs)
    print(*summary(outcomes), sep="\n")
    print(f"Look through {out / PAGE}, then pass --images {out} to `bench run`.")
