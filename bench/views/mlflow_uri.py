"""Where MLflow keeps its runs, and how it is set up."""

import os
from pathlib import Path


def tracking_uri() -> str:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
    database = database_file(uri)
    return f"sqlite:///{database.resolve()}" if database else uri


def database_file(uri: str) -> Path | None:
    is_file = uri.startswith("sqlite:///") and "?" not in uri
    return Path(uri.removeprefix("sqlite:///")) if is_file else None


def configure_mlflow() -> None:
    """Call before MLflow is imported. Its telemetry stays off, and a dead server costs seconds."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "30")
