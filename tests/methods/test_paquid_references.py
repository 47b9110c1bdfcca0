"""The controls on real data, against plain scikit-learn scripts that share no code with ours."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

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


def test_the_controls_show_that_age_alone_forecasts_dementia(shared_data):
    cohort = read_dataset(shared_data / "paquid" / "paquid.csv").cohort
    data = make_task(cohort, load_protocol("paquid-conversion"), 0).data
    age = data.patients.static.select(["age_init"]).values[:, 0]
    assert roc_auc_score(data.labels, age) == pytest.approx(0.82, abs=0.01)
    found = {"best_single_input": [], "static_only": []}
    for fold in make_folds(data, seed=0, repeats=1):
        train, validation, test = fold.split(data)
        for name, scores in found.items():
            method = built_in()[name]
            (model := method(method.defaults, Context())).fit(train, validation)
            scores.append(roc_auc_score(test.labels, model.predict_proba(test.patients)[:, 1]))
            assert model.choices() in ({}, {"input": "age_init"})
    assert [np.mean(scores) for scores in found.values()] == pytest.approx([0.82, 0.82], abs=0.03)
