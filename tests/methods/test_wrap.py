import pickle

import cloudpickle
import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import MissingIndicator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from methods.contract import Context
from methods.estimator import GridVector
from methods.planted import planted, split
from methods.registry import Entry
from methods.wrap import from_estimator
from protocols.code import CodeReader
from protocols.errors import InputError
from protocols.metrics import score
from tests.methods.test_estimator import Halve

TRAIN, VALIDATION, TEST = split(planted(["blanks"], patients=300))


def fitted(method):
    (model := method(method.defaults, Context())).fit(TRAIN, VALIDATION)
    return model


def key(estimator):
    return Entry.of(estimator).reach(CodeReader()).fingerprint


def test_a_pipeline_travels_fits_a_clone_and_loads_with_its_own_classes(tmp_path):
    pipeline = make_pipeline(Halve(), FunctionTransformer(np.tanh), LogisticRegression())
    method = from_estimator(pipeline, defaults={"logisticregression__C": 0.5})
    pipeline[-1].C = 9
    assert method.name == "LogisticRegression"
    assert method.describe() == "Halve, then FunctionTransformer, then LogisticRegression."
    model = fitted(pickle.loads(cloudpickle.dumps(method)))
    assert model.model[-1].C == 0.5 and not hasattr(pipeline[-1], "coef_")
    model.save(tmp_path)
    (restored := method(method.defaults, Context())).load(tmp_path)
    assert (restored.predict_proba(TEST.patients) == model.predict_proba(TEST.patients)).all()


def test_the_key_follows_parameters_and_code_that_only_a_notebook_holds():
    def with_step(step):
        return make_pipeline(FunctionTransformer(step), LogisticRegression())

    assert key(LogisticRegression(C=2)) == key(LogisticRegression(C=2)) != key(LogisticRegression())
    assert key(with_step(lambda rows: rows / 2)) != key(with_step(lambda rows: rows / 3))


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(max_iter=10),
        make_pipeline(MissingIndicator(features="all"), LogisticRegression()),
    ],
)
def test_an_estimator_can_learn_from_its_blanks(estimator):
    model = fitted(from_estimator(estimator, vector=GridVector, impute=False))
    assert np.isnan(model.rows(TEST.patients)).any()
    assert score(TEST.labels, model.predict_proba(TEST.patients))["roc_auc"] > 0.75


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (SVC(), {}, "SVC gives no probabilities"),
        (LogisticRegression, {}, "not a scikit-learn estimator object"),
        (LogisticRegression(), {"imput": False}, "no attribute imput"),
    ],
)
def test_mistakes_are_named(given, options, message):
    with pytest.raises(InputError, match=message):
        from_estimator(given, **options)
