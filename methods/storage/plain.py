"""Logistic regressions, RBF machines and forests as arrays, which predict without scikit-learn."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from methods.storage.arrays import Fitted


@dataclass(frozen=True)
class Linear(Fitted):
    """A logistic regression. For two classes it has the second one's logit alone."""

    weights: np.ndarray  # (logits, features)
    intercepts: np.ndarray

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        logits = rows @ self.weights.T + self.intercepts
        logits = np.pad(logits, [(0, 0), (int(len(self.weights) == 1), 0)])
        return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


@dataclass(frozen=True)
class Kernel(Linear):
    """A logistic regression on the RBF kernel to each support vector."""

    support: np.ndarray
    gamma: np.ndarray

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        squares = (rows**2).sum(1)[:, None] + (self.support**2).sum(1) - 2 * rows @ self.support.T
        return super().predict_proba(np.exp(-self.gamma * squares))


@dataclass(frozen=True)
class Forest(Fitted):
    """The nodes of all trees, each tree's from its place in `roots`. A leaf's `left` is -1."""

    roots: np.ndarray
    left: np.ndarray  # counted from the tree's root, as is `right`
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    shares: np.ndarray  # (nodes, 1, classes)
    features: np.ndarray

    def __post_init__(self) -> None:
        nodes = np.stack([self.left, self.right, self.feature])
        for left, right, feature in np.split(nodes, self.roots[1:], axis=1):
            check_nodes(left != -1, left, right, feature, self.features.item())

    def predict_proba(self, rows: np.ndarray) -> np.ndarray:
        rows = rows.astype(np.float32)  # the precision at which the thresholds were chosen
        total = np.zeros((len(rows), self.shares.shape[2]))
        for root in self.roots:
            nodes, moving = np.full(len(rows), root), np.arange(len(rows))
            while len(moving := moving[self.left[nodes[moving]] != -1]):
                at = nodes[moving]
                value = rows[moving, self.feature[at]]
                left = np.where(np.isnan(value), self.missing_left[at], value <= self.threshold[at])
                nodes[moving] = root + np.where(left, self.left[at], self.right[at])
            total += self.shares[nodes, 0]
        return total / len(self.roots)


PLAIN_FILES: dict[type[Fitted], str] = {
    Linear: "linear.safetensors",
    Kernel: "kernel.safetensors",
    Forest: "forest.safetensors",
}


def as_plain(model: Any) -> Fitted | None:
    """Return a fitted scikit-learn classifier as arrays, or None if it is of another kind."""
    if _is(model, "LogisticRegression"):
        return Linear(model.coef_, model.intercept_)
    if _is(model, "RandomForestClassifier", "ExtraTreesClassifier"):
        trees = [member.tree_ for member in model.estimators_]
        names = [
            "children_left",
            "children_right",
            "feature",
            "threshold",
            "missing_go_to_left",
            "value",
        ]
        nodes = [np.concatenate([getattr(tree, name) for tree in trees]) for name in names]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
        return Forest(*[roots, *nodes, np.array(model.n_features_in_)])
    if _is(model, "StackingClassifier") and model.stack_method_ == ["decision_function"]:
        svm, final = model.estimators_[0], model.final_estimator_
        if _is(svm, "SVC") and _is(final, "LogisticRegression") and not model.passthrough:
            form = (svm.kernel, svm.decision_function_shape, isinstance(svm.gamma, str))
            return _kernel(svm, final) if form == ("rbf", "ovo", False) else None
    return None


def check_nodes(
    splits: np.ndarray, left: np.ndarray, right: np.ndarray, feature: np.ndarray, features: int
) -> None:
    """Require each split of a tree to lead to later nodes, and to read an existing feature."""
    children, used = np.stack([left, right])[:, splits], feature[splits]
    descends = (children > np.flatnonzero(splits)) & (children < len(splits))
    if not (len(splits) and descends.all() and ((used >= 0) & (used < features)).all()):
        raise ValueError("a tree points outside itself")


def _is(model: Any, *names: str) -> bool:
    """Subclasses do not count, since they may predict in another way."""
    return type(model).__module__.startswith("sklearn.") and type(model).__name__ in names


def _kernel(svm: Any, final: Any) -> Kernel:
    """The pairwise margins are linear in the kernel, so they fold into the final regression."""
    own, dual = np.repeat(svm.classes_, svm.n_support_), svm.dual_coef_
    pairs = combinations(enumerate(svm.classes_), 2)
    margins = [dual[j - 1] * (own == a) + dual[i] * (own == b) for (i, a), (j, b) in pairs]
    intercepts = final.coef_ @ svm.intercept_ + final.intercept_
    return Kernel(final.coef_ @ margins, intercepts, svm.support_vectors_, np.array(svm.gamma))
