import os
import sys
from contextlib import chdir, nullcontext
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

# One thread, as in the product's workers.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the open data in ../shared/data is absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def mlflow_database(tmp_path_factory):
    """No test writes to the user's MLflow, whose artifacts go to the working directory."""
    home = tmp_path_factory.mktemp("mlflow")
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    uri = os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{home}/m.db"
    # It takes seconds to start, so only the tests that ask for `with_mlflow` log to it.
    with chdir(home), patch("bench.api.Tracking") if "bench.api" in sys.modules else nullcontext():
        yield uri


@pytest.fixture(scope="module")
def with_mlflow():
    from bench.views.mlflow import Tracking

    with patch("bench.api.Tracking", Tracking):
        yield
