"""`bench ui`."""

import json
import os
import sys
from typing import Annotated, Any
from urllib.parse import urlencode

from typer import Option

from protocols.errors import InputError


def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Serve MLflow's UI on this machine only."""
    from bench.views.mlflow_store import connect, database_file, tracking_uri

    uri = tracking_uri()
    if uri.startswith(("http://", "https://")):
        print(f"Runs go to the server in MLFLOW_TRACKING_URI. Open {uri}")
        return
    if (database := database_file(uri)) and not database.exists():
        raise InputError(f"There is no {database}. Start `bench ui` where you ran `bench run`.")
    client = connect(uri)
    experiments = {found.experiment_id: found for found in client.search_experiments()}
    latest = client.search_runs(
        list(experiments), "tags.folder != ''", max_results=1, order_by=["end_time DESC"]
    )
    address = f"http://127.0.0.1:{port}"
    for run in latest:
        address += _ranking(client, experiments[run.info.experiment_id])
    print(f"Open {address}", flush=True)
    # Its job runner takes 2 GB, and only serves language-model features.
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    options = ["--backend-store-uri", uri, "--host", "127.0.0.1", "--port", str(port)]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "ui", *options, "--workers", "1"])


def _ranking(client: Any, experiment: Any) -> str:
    """The page of an experiment's current rows, best first. Release 0.1.0 recorded no metric."""
    metric = experiment.tags.get("primary_metric")
    mean, *ends = (f"metrics.`{metric or 'roc_auc'}_{end}`" for end in ("mean", "low", "high"))
    search = {
        "orderByKey": mean,
        "orderByAsc": False,
        "searchFilter": "tags.level = 'method' and tags.current = 'true'" if metric else "",
    }
    # An address can choose the columns only through a saved view.
    view = json.dumps(search | {"selectedColumns": [mean, *ends, "tags.`simulated`"]})
    client.set_experiment_tag(experiment.experiment_id, "mlflow.sharedViewState.leaderboard", view)
    query = {"workflowType": "machine_learning", "viewStateShareKey": "leaderboard"}
    return f"/#/experiments/{experiment.experiment_id}/runs?{urlencode(query)}"
