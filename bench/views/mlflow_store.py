"""Connecting to MLflow's tracking store, without ever migrating its database."""

import os
import sqlite3
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from protocols.atomic import atomically, remove_leftovers
from protocols.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient

# Relative, since a `?` or `%` in the working directory's name would be read as part of a URL.
DEFAULT_URI = "sqlite:///mlflow.db"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI


def database_file(uri: str) -> Path | None:
    is_file = uri.startswith("sqlite:///") and not {"?", "%"} & set(uri)
    return Path(uri.removeprefix("sqlite:///")) if is_file else None


def locked(uri: str) -> AbstractContextManager[object]:
    """Commands that share a database file take turns."""
    database = database_file(uri)
    return FileLock(f"{database}.lock") if database else nullcontext()


def environment() -> dict[str, str]:
    """To be set before MLflow is imported: no telemetry, and a short wait for a dead server."""
    defaults = {
        "MLFLOW_LOGGING_LEVEL": "WARNING",
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
        "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    }
    chosen = {name: os.environ.get(name, value) for name, value in defaults.items()}
    return chosen | {"MLFLOW_DISABLE_TELEMETRY": "true"}


def connect(uri: str) -> "MlflowClient":
    os.environ.update(environment())
    from mlflow import MlflowClient

    database = database_file(uri)
    if database and not database.exists():
        # An interrupted creation would leave a broken database.
        remove_leftovers(database)
        with atomically(database) as draft:
            MlflowClient(f"sqlite:///{draft}").search_experiments()
    elif uri.partition(":")[0].partition("+")[0] in ("sqlite", "postgresql", "mysql", "mssql"):
        _refuse_other_schema(uri)
    if uri == DEFAULT_URI and database:
        _follow_working_directory(database)
    return MlflowClient(uri)


def artifact_location(uri: str, name: str) -> str | None:
    """Beside the default database; anywhere else, MLflow decides."""
    return Path("mlruns", name).resolve().as_uri() if uri == DEFAULT_URI else None


def _refuse_other_schema(uri: str) -> None:
    """MLflow would upgrade an older database at once, and its own MLflow could then not open it."""
    import mlflow
    import sqlalchemy
    from alembic.migration import MigrationContext
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(str(Path(mlflow.__file__).parent / "store" / "db_migrations"))
    with sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool).connect() as connection:
        is_empty = not sqlalchemy.inspect(connection).get_table_names()
        revision = MigrationContext.configure(connection).get_current_revision()
    if not is_empty and revision != scripts.get_current_head():
        raise InputError(
            f"The MLflow database is not of this MLflow's version ({mlflow.__version__}), so it "
            "was left untouched. Set MLFLOW_TRACKING_URI=sqlite:///bench.db to use another, or "
            "upgrade it with `mlflow db upgrade`."
        )


def _follow_working_directory(database: Path) -> None:
    """MLflow records absolute artifact paths, and has no call to change ours after a move."""
    with closing(sqlite3.connect(database)) as connection, connection:
        ours = connection.execute(
            "SELECT DISTINCT experiment_id, artifact_location FROM experiments "
            "JOIN runs USING (experiment_id) JOIN tags USING (run_uuid) "
            "WHERE key = 'folder' AND artifact_location LIKE '%/mlruns/%'"
        )
        for experiment, old in ours.fetchall():
            if (new := artifact_location(DEFAULT_URI, old.rpartition("/")[2])) != old:
                for change in (
                    "experiments SET artifact_location = :new",
                    "runs SET artifact_uri = :new || '/' || run_uuid || '/artifacts'",
                ):
                    values = {"new": new, "id": experiment}
                    connection.execute(f"UPDATE {change} WHERE experiment_id = :id", values)
