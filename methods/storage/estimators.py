"""Saving and loading scikit-learn estimators. Loading runs no code from the file."""

import json
import sys
from collections.abc import Sequence
from functools import cache
from io import BytesIO
from pathlib import Path
from types import ModuleType
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from safetensors.numpy import load_file, save_file

from methods.storage.arrays import REFIT, reading
from methods.storage.plain import PLAIN_FILES, as_plain, check_nodes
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
PUBLIC_NAMES = {
    "left_child": "children_left",
    "right_child": "children_right",
    "values": "value",
    "_n_support": "n_support_",
}


def save_estimator(estimator: Any, path: Path) -> None:
    """Save as plain arrays beside `path` where `as_plain` can, and otherwise as skops at `path`."""
    plain = as_plain(estimator)
    if plain is None:
        _skops().dump(estimator, path, compression=ZIP_DEFLATED, compresslevel=1)
    else:
        save_file(plain.state(), path.with_name(PLAIN_FILES[type(plain)]))


def load_estimator(path: Path, trusted: Sequence[str | type] = ()) -> Any:
    """Load what `save_estimator` wrote, as an object with `predict_proba`.

    Args:
        path: As given to `save_estimator`.
        trusted: Further classes or dotted names that a skops file may hold.
    """
    for kind, name in PLAIN_FILES.items():
        if (file := path.with_name(name)).exists():
            with reading(file):
                return kind.from_state(load_file(file))
    # Format 1 saved every estimator with skops.
    with reading(path), ZipFile(path) as archive:
        plain = as_plain(_attributes(json.loads(archive.read("schema.json")), archive))
        return plain or _load_skops(path, trusted)


def parts_of(estimator: Any) -> list[Any]:
    """The classes and functions that an unfitted estimator is built from."""
    parts = [estimator, *getattr(estimator, "get_params", dict)().values()]
    return [part if hasattr(part, "__qualname__") else type(part) for part in parts]


def _load_skops(path: Path, trusted: Sequence[str | type]) -> Any:
    allowed = {*TRUSTED, *(kind if isinstance(kind, str) else _name(kind) for kind in trusted)}
    if unknown := sorted(set(_skops().get_untrusted_types(file=path)) - allowed):
        raise InputError(
            f"{path} was not loaded: it holds {', '.join(unknown)}, which could run code. "
            "If your own method put that there, list it in the method's `trusted`. "
            f"Otherwise its library may have changed since it was saved. {REFIT}"
        )
    estimator = _skops().load(path, trusted=sorted(allowed))
    _check_trees(estimator, features=0, visited=set())
    # An estimator from another version of scikit-learn may load, and fail only when it predicts.
    if features := getattr(estimator, "n_features_in_", 0):
        estimator.predict_proba(np.zeros((1, features)))
    return estimator


def _attributes(node: Any, archive: ZipFile) -> Any:
    """Read a skops node as bare attributes, under their public names. No saved class is built."""
    content = node.get("content")
    match node["__loader__"]:
        case "JsonNode":
            return json.loads(content)
        case "NdArrayNode" if "file" in node:
            return np.load(BytesIO(archive.read(node["file"])))
        case "ListNode":
            return [_attributes(item, archive) for item in content]
        case "ObjectNode" | "TreeNode" if content and content["__loader__"] == "DictNode":
            found = {k: _attributes(v, archive) for k, v in content["content"].items()}
            if node["__loader__"] == "TreeNode":
                found |= {name: found["nodes"][name] for name in found["nodes"].dtype.names}
            public = {PUBLIC_NAMES[k]: v for k, v in found.items() if k in PUBLIC_NAMES}
            stand_in = type(node["__class__"], (), {"__module__": node["__module__"]})()
            vars(stand_in).update(found | public)
            return stand_in
    return None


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
        check_nodes(left != -1, left, right, value.feature, features)
    elif kind == HISTOGRAM_TREE:
        nodes = value.nodes
        splits = nodes["is_leaf"] == 0
        check_nodes(splits, nodes["left"], nodes["right"], nodes["feature_idx"], features)
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            _check_trees(part, features, visited)
    elif isinstance(value, np.ndarray) and value.dtype == object:
        for part in value.flat:
            _check_trees(part, features, visited)
    elif hasattr(value, "__dict__") and not callable(value):
        _check_trees(vars(value), vars(value).get("n_features_in_", features), visited)
