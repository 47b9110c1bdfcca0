"""The commands that work from finished runs."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli.run import Images, Jobs, Methods, OnDevice, Reference
from bench.views.mlflow_uri import configure_mlflow, database_file, tracking_uri
from protocols.errors import InputError

Folder = Annotated[Path, Argument(help="The folder of a run.")]


def report(folder: Folder, reference: Reference = None) -> None:
    """Rebuild a run's tables and page, with no training."""
    from bench import api

    api.report(folder, reference=reference)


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


def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Serve MLflow's UI on this machine only."""
    uri = tracking_uri()
    if uri.startswith(("http://", "https://")):
        print(f"Runs go to the server in MLFLOW_TRACKING_URI. Open {uri}")
        return
    if (database := database_file(uri)) and not database.exists():
        raise InputError(f"There is no {database}. Start `bench ui` where you ran `bench run`.")
    configure_mlflow()
    # Its job runner takes 2 GB, and only serves language-model features.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    print(f"Open http://127.0.0.1:{port}", flush=True)
    options = ["--backend-store-uri", uri, "--host", "127.0.0.1", "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "ui", *options, "--workers", "1"])
