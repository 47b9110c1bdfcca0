"""Saving scikit-learn estimators so that loading a stranger's file runs none of their code."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any
from zipfile import ZIP_DEFLATED

import numpy as np

from protocols.errors import InputError

TREE = "sklearn.tree._tree.Tree"
HISTOGRAM_TREE = "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"

# What ordinary estimators hold beyond the types that skops trusts itself, by module.
_TRUSTED = {
    "numpy": "dtype",
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "scipy.interpolate._bsplines": "BSpline",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif",
    "sklearn.feature_selection._univariate_selection": "f_classif",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": "ConstantKernel DotProduct Matern Product RBF Sum",
    "sklearn.metrics._classification": "accuracy_score balanced_accuracy_score f1_score log_loss",
    "sklearn.metrics._dist_metrics": "EuclideanDistance64",
    "sklearn.metrics._ranking": "average_precision_score roc_auc_score",
    "sklearn.metrics._scorer": "_PassthroughScorer _Scorer",
    "sklearn.model_selection._split": "KFold StratifiedKFold",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.utils._bunch": "Bunch",
}
TRUSTED = (
    TREE,
    HISTOGRAM_TREE,
    *(f"{module}.{name}" for module, names in _TRUSTED.items() for name in names.split()),
)


def save_estimator(estimator: Any, path: Path) -> None:
    _skops().dump(estimator, path, compression=ZIP_DEFLATED, compresslevel=1)


def load_estimator(path: Path, trusted: Sequence[str | type] = ()) -> Any:
    """`trusted` adds classes or dotted names, which come from a method's code, never the file."""
    skops = _skops()
    allowed = {*TRUSTED, *(kind if isinstance(kind, str) else _name(kind) for kind in trusted)}
    with reading(path):
        if unknown := sorted(set(skops.get_untrusted_types(file=path)) - allowed):
            raise InputError(
                f"{path} was not loaded: it holds {', '.join(unknown)}, which could run code. "
                "If your own method put that there, list it in the method's `trusted`."
            )
        estimator = skops.load(path, trusted=sorted(allowed))
        _check_trees(estimator, features=0, visited=set())
    return estimator


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a library raises over a saved model into one message."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is damaged or not a saved model ({reason}). Fetch or train it again."
        ) from error


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


@cache
def _skops() -> ModuleType:
    # skops imports every package under scikit-learn, and this one would bring torch into a process
    # that holds the boosters.
    adapter = "sklearn.externals.array_api_compat.torch"
    blocked = adapter not in sys.modules
    if blocked:
        sys.modules[adapter] = None  # type: ignore[assignment]
    try:
        import skops.io
    finally:
        if blocked:
            del sys.modules[adapter]
    return skops.io


def _check_trees(value: Any, features: int, visited: set[int]) -> None:
    """scikit-learn follows a tree's indices without checking them, and skops checks only types."""
    if id(value) in visited:
        return
    visited.add(id(value))
    kind = _name(type(value))
    if kind == TREE:
        left, right = value.children_left, value.children_right
        _check_nodes(left != -1, left, right, value.feature, features)
    elif kind == HISTOGRAM_TREE:
        nodes = value.nodes
        splits = nodes["is_leaf"] == 0
        _check_nodes(splits, nodes["left"], nodes["right"], nodes["feature_idx"], features)
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            _check_trees(part, features, visited)
    elif isinstance(value, np.ndarray) and value.dtype == object:
        for part in value.flat:
            _check_trees(part, features, visited)
    elif hasattr(value, "__dict__") and not callable(value):
        _check_trees(vars(value), vars(value).get("n_features_in_", features), visited)


def _check_nodes(
    splits: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, features: int
) -> None:
    children, used = np.stack([left, right])[:, splits], feature[splits]
    descends = (children > np.flatnonzero(splits)) & (children < len(splits))
    if not (len(splits) and descends.all() and ((used >= 0) & (used < features)).all()):
        raise ValueError("a tree points outside itself")
