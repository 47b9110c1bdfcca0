"""`import` and `predict` on a forecast that keeps censored patients."""

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from sklearn.metrics import roc_auc_score

from bench.datasets.simulation import simulate, write_simulation
from bench.external.conform import NewCohort
from bench.external.import_predictions import import_predictions
from bench.external.predict import predict
from bench.options import Compute
from bench.store.folder import RunFolder
from bench.store.load import load_run
from leaderboard.board import build_board
from protocols.errors import InputError
from tests.bench.clinic import train


def cohort(folder, seed):
    return write_simulation(simulate("conversion", 200, seed), folder / str(seed))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("censored")
    _, board = train("last_visit", cohort(home, 0), home / "run", "conversion5fold")
    assert board.run.censored > 10
    return RunFolder(home / "run"), board


def test_an_imported_dataframe_scores_like_its_original(trained):
    folder, board = trained
    table = board.predictions.table(board.run.classes).drop(columns="method")
    with pytest.raises(InputError, match="no method column"):
        import_predictions(folder, table, None)
    with pytest.raises(InputError, match=r"lacks the censored patients.*Predict their risk too"):
        import_predictions(folder, table[table.label != "censored"], "theirs")
    import_predictions(folder, table.sample(frac=1, random_state=0), "theirs")
    # The first row's weights and times serve all, so the import is also scored alone.
    loaded = load_run(folder)
    loaded.units.pop("last_visit")
    scores = build_board(loaded.results()).scores
    columns = [*board.metrics, "threshold"]
    assert "c_index" in columns and set(scores.method) == {"theirs"}
    np.testing.assert_allclose(scores[columns], board.scores[columns])


def test_a_new_cohort_is_weighted_by_its_own_censoring(trained, tmp_path):
    folder, original = trained
    new = NewCohort(cohort(tmp_path, 1), None, different_people=True, same_units=False)
    found = predict(load_run(folder), new, "last_visit", None, Compute(1), Console(quiet=True))
    board = build_board(found.validation)
    seen = board.predictions.follow_up
    assert board.run.censored == (seen.labels < 0).sum() > 10
    pooled = board.predictions.pooled("last_visit")[..., 1]
    aucs = [roc_auc_score(seen.labels == 1, own, sample_weight=seen.weights()) for own in pooled]
    assert board.scores.roc_auc.tolist() == pytest.approx(aucs)
    row = board.leaderboard.iloc[0]
    assert 0.5 < row.c_index_low < row.c_index_mean < row.c_index_high < 1
    flagged = pd.Series((pooled >= original.scores[["threshold"]].to_numpy()).mean(axis=0))
    table = found.table.set_index("patient").loc[board.predictions.ids]
    np.testing.assert_allclose(table.share_flagged, flagged)
