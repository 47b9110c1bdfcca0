"""What users stored with release 0.1.0 opens whole."""

import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from bench import api
from protocols.errors import InputError

RUNS = {
    "measures": ("new", {"methods": "all,released_own.py:Own"}),
    "forecast": ("new_mci", {}),
    "volumes": ("new", {"images": "preprocessed"}),
}


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as tar:
        tar.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def study(archive, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(archive, tmp_path / "study"))


def assert_recorded(found, run, table, tolerance=1e-12):
    """Later releases may add columns, but the recorded ones keep their values."""
    recorded = pd.read_csv(f"expected/{run}/{table}.csv")
    found = found[list(recorded)].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, recorded, check_dtype=False, rtol=0, atol=tolerance)


@pytest.mark.parametrize("run", RUNS)
def test_the_report_gives_the_recorded_tables(run):
    api.report(f"runs/{run}", quiet=True)
    for table in ("folds", "predictions", "scores", "leaderboard"):
        assert_recorded(pd.read_csv(f"runs/{run}/{table}.csv"), run, table)
    for table in ("folds", "predictions"):
        assert (pd.read_csv(f"runs/{run}/{table}.csv").weight == 1).all()
    # The corrected t decided in that release, and is now a second view.
    # Two rows' ECEs differ by 1e-8, so the order of a sum shows in the tenth digit of their p.
    views = pd.read_csv(f"runs/{run}/report/second_views.csv")
    assert_recorded(views.query("test == 'corrected t'"), run, "comparisons", 1e-8)


@pytest.mark.parametrize("run", RUNS)
def test_saved_models_predict_what_they_did(run):
    cohort, options = RUNS[run]
    options = options | {"different_people": True, "same_units": True, "jobs": 1, "quiet": True}
    found = api.predict(f"runs/{run}", f"{cohort}/ADNIMERGE.csv", "new.csv", **options)
    assert not found.failed
    assert_recorded(pd.read_csv("new.csv"), run, "new", tolerance=1e-5)
    assert_recorded(found.validation.scores, run, "new_scores", tolerance=1e-4)


@pytest.mark.parametrize(
    ("run", "protocol", "cohort", "images"),
    [("forecast", "forecast", "mci", None), ("volumes", "staging", "train", "train/images")],
)
def test_a_new_method_joins_without_refusal_or_loss(run, protocol, cohort, images):
    options = {"data": f"{cohort}/ADNIMERGE.csv", "images": images, "preset": "quick", "jobs": 1}
    options |= {"out": f"runs/{run}", "quiet": True}
    if run == "forecast":  # it holds complete cases, which are no longer the default
        with pytest.raises(InputError, match=r'complete cases.*conversion\.censored = "drop"'):
            api.run("last_visit", "forecast.toml", **options)
        text = Path("forecast.toml").read_text()
        Path("forecast.toml").write_text(text + 'conversion.censored = "drop"\n')
    api.run("last_visit", f"{protocol}.toml", **options)
    predictions = pd.read_csv(f"runs/{run}/predictions.csv")
    assert "last_visit" in set(predictions.method)
    assert_recorded(predictions.query("method != 'last_visit'"), run, "predictions")
