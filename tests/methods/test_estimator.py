import json
import zipfile

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer
from sklearn.svm import SVC

from methods.contract import Context
from methods.estimator import EstimatorMethod, GridVector
from methods.planted import planted, split
from protocols.errors import InputError

TRAIN, VALIDATION, TEST = split(planted(patients=90, classes=3))


def method_of(estimator, **attributes):
    body = {"name": "mine", "vector": GridVector, "estimator": lambda self: estimator}
    return type("Mine", (EstimatorMethod,), body | attributes)({}, Context(seed=3))


def saved(folder, estimator, **attributes):
    method = method_of(estimator, **attributes)
    method.fit(TRAIN, VALIDATION)
    method.save(folder)
    return method


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        AdaBoostClassifier(n_estimators=3),
        BaggingClassifier(n_estimators=3, max_features=0.5),
        CalibratedClassifierCV(SVC(), cv=2),
        GaussianNB(),
        GaussianProcessClassifier(),
        GradientBoostingClassifier(n_estimators=3),
        GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=2, scoring="neg_log_loss"),
        HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=3),
        KNeighborsClassifier(),
        LinearDiscriminantAnalysis(),
        MLPClassifier((4,), max_iter=5),
        SGDClassifier("log_loss"),
        VotingClassifier([("a", GaussianNB()), ("b", LogisticRegression())], voting="soft"),
        make_pipeline(PCA(3), KNeighborsClassifier()),
        make_pipeline(PolynomialFeatures(), RandomForestClassifier(3)),
        make_pipeline(PCA(5), SelectKBest(k=3), SplineTransformer(), LogisticRegression()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_ordinary_estimators_and_pipelines_survive_saving(estimator, tmp_path):
    method, restored = saved(tmp_path, estimator), method_of(None)
    restored.load(tmp_path)
    np.testing.assert_allclose(
        restored.predict_proba(TEST.patients), method.predict_proba(TEST.patients), atol=1e-12
    )


def test_open_seeds_are_filled_and_chosen_ones_kept(tmp_path):
    pipeline = make_pipeline(PCA(3, random_state=11), RandomForestClassifier(2))
    assert [step.random_state for step in saved(tmp_path, pipeline).model] == [11, 3]


class Halve(TransformerMixin, BaseEstimator):
    def fit(self, rows, labels):
        return self

    def transform(self, rows):
        return rows / 2


def test_own_classes_load_only_when_the_method_lists_them(tmp_path):
    saved(tmp_path, make_pipeline(Halve(), GaussianNB()))
    with pytest.raises(InputError, match=r"Halve.*`trusted`"):
        method_of(None).load(tmp_path)
    method_of(None, trusted=(Halve,)).load(tmp_path)


class Tripwire:
    built = False

    def __setstate__(self, state):
        Tripwire.built = True


def test_a_file_edited_to_name_another_class_is_refused_before_it_is_built(tmp_path):
    saved(tmp_path, GaussianNB())
    with zipfile.ZipFile(tmp_path / "estimator.skops") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    schema = json.loads(parts["schema.json"]) | {"__module__": __name__, "__class__": "Tripwire"}
    with zipfile.ZipFile(tmp_path / "estimator.skops", "w") as archive:
        for name, content in (parts | {"schema.json": json.dumps(schema)}).items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match="Tripwire"):
        method_of(None).load(tmp_path)
    assert not Tripwire.built


@pytest.mark.parametrize(
    ("field", "value"), [("children_left", 10**6), ("children_right", 0), ("feature", 10**6)]
)
def test_a_forest_with_a_stray_index_is_refused(field, value, tmp_path):
    method = saved(tmp_path, make_pipeline(RandomForestClassifier(2)))
    getattr(method.model[0][1].tree_, field)[0] = value
    method.save(tmp_path)
    with pytest.raises(InputError, match="points outside"):
        method.load(tmp_path)


@pytest.mark.parametrize(("field", "value"), [("left", 10**6), ("right", 0), ("feature", 10**6)])
def test_a_plain_forest_with_a_stray_index_is_refused(field, value, tmp_path):
    method = saved(tmp_path, RandomForestClassifier(2))
    arrays = load_file(path := tmp_path / "forest.safetensors")
    arrays[field][0] = value
    save_file(arrays, path)
    with pytest.raises(InputError, match="points outside"):
        method.load(tmp_path)


def test_histogram_trees_with_a_stray_index_are_refused(tmp_path):
    method = saved(tmp_path, HistGradientBoostingClassifier(max_iter=1, min_samples_leaf=3))
    method.model._predictors[0][0].nodes["left"][0] = 10**6
    method.save(tmp_path)
    with pytest.raises(InputError, match="points outside"):
        method.load(tmp_path)


def test_an_estimator_without_probabilities_is_told_the_remedy():
    with pytest.raises(TypeError, match="CalibratedClassifierCV"):
        method_of(SVC()).fit(TRAIN, VALIDATION)
