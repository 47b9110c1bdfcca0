"""Models saved as arrays, against scikit-learn's own predictions."""

import sys

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from methods.contract import Context
from methods.families.tabular import GridSVM
from methods.storage import estimators
from methods.storage.estimators import load_estimator, save_estimator
from protocols.errors import InputError


def svm(**settings):
    return GridSVM({"gamma": 0.2} | settings, Context()).estimator()


def table(classes, blanks=0.0):
    rng = np.random.default_rng(classes)
    labels = np.arange(160) % classes
    rows = (rng.normal(size=(160, 5)) + labels[:, None] / 2).round(1)
    rows[rng.random(rows.shape) < blanks] = np.nan
    return rows[:80], labels[:80], rows[80:]


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize("format_1", [False, True])
@pytest.mark.parametrize(
    ("model", "blanks"),
    [
        (LogisticRegression(), 0),
        (svm(), 0),
        (RandomForestClassifier(5, min_samples_leaf=2, random_state=0), 0),
        (ExtraTreesClassifier(5, random_state=0), 0.2),
    ],
)
def test_they_predict_the_same_without_scikit_learn(
    model, blanks, format_1, classes, tmp_path, monkeypatch
):
    rows, labels, new = table(classes, blanks)
    expected = model.fit(rows, labels).predict_proba(new)
    save = estimators._skops().dump if format_1 else save_estimator
    save(model, path := tmp_path / "estimator.skops")
    for name in [name for name in sys.modules if name.startswith(("sklearn", "skops"))]:
        monkeypatch.setitem(sys.modules, name, None)
    np.testing.assert_allclose(
        load_estimator(path).predict_proba(new), expected, rtol=0, atol=1e-12
    )


class Tempered(LogisticRegression):
    def predict_proba(self, rows):
        return super().predict_proba(rows / 2)


@pytest.mark.parametrize(
    "model",
    [Tempered(), svm(kernel="linear"), svm(gamma="scale"), svm().set_params(passthrough=True)],
)
def test_lookalikes_keep_their_own_predictions(model, tmp_path):
    rows, labels, new = table(3)
    save_estimator(model.fit(rows, labels), path := tmp_path / "estimator.skops")
    found = load_estimator(path, [Tempered]).predict_proba(new)
    np.testing.assert_array_equal(found, model.predict_proba(new))


def test_an_estimator_of_another_version_is_refused_with_the_remedy(tmp_path):
    model = GaussianNB().fit(*table(2)[:2])
    model.sigma_ = vars(model).pop("var_")  # its name before scikit-learn 1.0
    save_estimator(model, path := tmp_path / "estimator.skops")
    with pytest.raises(InputError, match=r"another version.*--refit"):
        load_estimator(path)
