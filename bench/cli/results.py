"""The commands that work from finished runs."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli.run import Compare, Images, Jobs, Margin, Methods, OnDevice, Reference

Folder = Annotated[Path, Argument(help="The folder of a run.")]


def report(
    folder: Folder,
    reference: Reference = None,
    compare: Compare = None,
    margin: Margin = None,
    methods: Annotated[str, Option(help="Show only these rows and groups.")] = "all",
    cases: Annotated[
        bool, Option("--cases", help="Also write the corrected cases, which are single patients.")
    ] = False,
) -> None:
    """Rebuild a run's tables and page, with no training."""
    from bench import api

    api.report(
        folder,
        reference=reference,
        compare=compare or (),
        margin=margin,
        methods=methods,
        cases=cases,
    )


def compare(
    folders: Annotated[list[Path], Argument(help="The folders of two or more runs.")],
    out: Annotated[Path, Option(help="The folder to write the leaderboard into.")],
    reference: Reference = None,
    metric: Annotated[str | None, Option(help="Default: the runs' primary metric.")] = None,
    same_patients: Annotated[
        list[str] | None, Option(metavar="RUN,RUN", help="Runs whose overlap cannot be seen.")
    ] = None,
) -> None:
    """Put runs on several cohorts, protocols or horizons into one leaderboard."""
    from bench import api

    overlap = [group.split(",") for group in same_patients or ()]
    api.compare(folders, out, reference=reference, metric=metric, same_patients=overlap)


def predict(
    folder: Folder,
    data: Annotated[Path, Option(help="Another cohort, with or without diagnoses.")],
    out: Annotated[Path, Option(help="The CSV file to write.")],
    methods: Methods = "all",
    images: Images = None,
    reference: Reference = None,
    different_people: Annotated[
        bool, Option("--different-people", help="The studies share ids, but not patients.")
    ] = False,
    same_units: Annotated[
        bool, Option("--same-units", help="Values far from the training cohort's are real.")
    ] = False,
    jobs: Jobs = None,
    device: OnDevice = "auto",
) -> None:
    """Apply and validate a run's models on new patients."""
    from bench import api

    prediction = api.predict(
        folder,
        data,
        out,
        methods=methods,
        images=images,
        reference=reference,
        different_people=different_people,
        same_units=same_units,
        jobs=jobs,
        device=device,
    )
    raise typer.Exit(1 if prediction.failed else 0)


def import_predictions(
    folder: Folder,
    predictions: Annotated[Path, Argument(help="A table laid out like predictions.csv.")],
    name: Annotated[str | None, Option(help="The row's name, if the table has no method.")] = None,
) -> None:
    """Add predictions made elsewhere, on the run's folds.csv."""
    from bench import api

    api.import_predictions(folder, predictions, name=name)
