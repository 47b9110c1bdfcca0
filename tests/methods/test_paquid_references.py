"""The controls on real data, against plain scikit-learn scripts that share no code with ours."""

import numpy as np
import pytest

from bench.datasets.read import read_dataset
from methods.contract import Context
from methods.registry import built_in
from protocols.folds import make_folds
from protocols.metrics import score
from protocols.protocol import load_protocol
from protocols.task import make_task

REFERENCES = {
    "paquid5fold": {"last_visit": 0.948, "history_lr": 0.952, "schedule_only": 0.710},
    "paquid-conversion": {"last_visit": 0.863, "history_lr": 0.841, "schedule_only": 0.466},
}


@pytest.mark.parametrize("protocol", REFERENCES)
def test_auc_is_within_three_points_of_the_reference(protocol, shared_data):
    cohort = read_dataset(shared_data / "paquid" / "paquid.csv").cohort
    data = make_task(cohort, load_protocol(protocol), 0).data

    def auc(method, fold):
        train, validation, test = fold.split(data)
        model = method(method.preset("paper"), Context())
        model.fit(train, validation)
        return score(test.labels, model.predict_proba(test.patients))["roc_auc"]

    folds = make_folds(data, seed=0, repeats=3)
    found = {n: np.mean([auc(built_in()[n], f) for f in folds]) for n in REFERENCES[protocol]}
    assert found == pytest.approx(REFERENCES[protocol], abs=0.03)
