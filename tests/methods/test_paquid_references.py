"""The controls on real data, against plain scikit-learn scripts that share no code with ours."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from bench.datasets.read import read_dataset
from bench.run.fitting import learns_from
from methods.contract import Context
from methods.registry import built_in
from protocols.folds import make_folds
from protocols.protocol import load_protocol
from protocols.task import make_task

REFERENCES = [
    ("paquid5fold", None, {"last_visit": 0.948, "history_lr": 0.952, "schedule_only": 0.710}),
    (
        "paquid-conversion",
        "drop",
        {"last_visit": 0.863, "history_lr": 0.841, "schedule_only": 0.466},
    ),
    ("paquid-conversion", "weight", {"last_visit": 0.835, "cox": 0.829}),  # by scikit-survival
]


def paquid(shared_data, name, censored):
    cohort = read_dataset(shared_data / "paquid" / "paquid.csv").cohort
    protocol = load_protocol(name)
    rule = protocol.conversion and protocol.conversion.model_copy(update={"censored": censored})
    return make_task(cohort, protocol.model_copy(update={"conversion": rule}), 0).data


@pytest.mark.parametrize(("protocol", "censored", "expected"), REFERENCES)
def test_auc_is_within_three_points_of_the_reference(protocol, censored, expected, shared_data):
    data = paquid(shared_data, protocol, censored)

    def auc(method, fold):
        train, validation, test = fold.split(data)
        model = method(method.preset("paper"), Context())
        model.fit(*learns_from(model, train, validation))
        test = test.uncensored()
        proba = model.predict_proba(test.patients)
        return roc_auc_score(test.labels, proba[:, 1], sample_weight=test.weights)

    folds = make_folds(data, seed=0, repeats=3)
    found = {n: np.mean([auc(built_in()[n], f) for f in folds]) for n in expected}
    assert found == pytest.approx(expected, abs=0.03)


def test_the_controls_show_that_age_alone_forecasts_dementia(shared_data):
    data = paquid(shared_data, "paquid-conversion", "drop")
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
