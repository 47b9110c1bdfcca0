import os
from contextlib import chdir
from pathlib import Path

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
    with chdir(home):
        yield uri
