"""The AT-Attn paper's tabular baselines, which share its vector and see no imaging."""

from typing import Any, ClassVar

from methods.contract import Method, Range
from methods.estimator import EstimatorMethod, Logistic
from methods.families.boosting import LightGBM, XGBoost
from methods.limits import Allowed
from methods.vector_networks import MLP, FTTransformer
from methods.vectors import GridVector, Vector


class Tabular(Method):
    group = "tabular"
    vector: ClassVar[type[Vector]] = GridVector


class GridLogistic(Tabular, Logistic):
    """Logistic regression on the visit grid."""

    name = "lr"
    defaults = {"C": 0.1}


class GridSVM(Tabular, EstimatorMethod):
    """A support vector machine with an RBF kernel on the visit grid."""

    name = "svm"
    citation = "Cortes and Vapnik, Machine Learning 1995"
    defaults = {"C": 2.0, "gamma": 0.01}
    space = {"C": Range(0.03, 100.0, log=True), "gamma": Range(3e-4, 0.3, log=True)}
    limits = {"C": Allowed(1e-9), "gamma": Allowed(1e-9)}

    def estimator(self) -> Any:
        from sklearn.ensemble import StackingClassifier
        from sklearn.linear_model import LogisticRegression
        from sklearn.svm import SVC

        # Platt scaling for any number of classes: a logistic fit to out-of-fold pairwise margins.
        margins = SVC(decision_function_shape="ovo", **self.settings)
        return StackingClassifier([("svm", margins)], LogisticRegression(solver="lbfgs"), cv=3)


class GridForest(Tabular, EstimatorMethod):
    """A random forest on the visit grid."""

    name = "rf"
    citation = "Breiman, Machine Learning 2001"
    defaults = {"n_estimators": 300, "min_samples_leaf": 3, "max_features": 0.15}
    quick = {"n_estimators": 150}
    space = {"min_samples_leaf": Range(1, 20, log=True), "max_features": Range(0.05, 0.6, log=True)}
    limits = {
        "n_estimators": Allowed(1, 10_000),
        "min_samples_leaf": Allowed(1),
        "max_features": Allowed(0.001, 1),
    }

    def estimator(self) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        # A whole number would be read as a count of features, not a share.
        share = float(self.settings["max_features"])
        return RandomForestClassifier(**self.settings | {"max_features": share})


class GridXGBoost(Tabular, XGBoost):
    """XGBoost on the visit grid."""

    name = "xgb"


class GridLightGBM(Tabular, LightGBM):
    """LightGBM on the visit grid."""

    name = "lgbm"


class GridMLP(Tabular, MLP):
    """A multilayer perceptron on the visit grid."""

    name = "mlp"


class GridTransformer(Tabular, FTTransformer):
    """FT-Transformer on the visit grid, with one token a column."""

    name = "ft_transformer"


METHODS = (GridLogistic, GridSVM, GridForest, GridXGBoost, GridLightGBM, GridMLP, GridTransformer)
