"""Making a method from a scikit-learn estimator object."""

from typing import Any, ClassVar

from methods.estimator import NO_PROBABILITIES, EstimatorMethod
from protocols.errors import InputError


class WrappedEstimator(EstimatorMethod):
    """Fits a clone of `template`."""

    template: ClassVar[Any]

    def estimator(self) -> Any:
        from sklearn.base import clone

        return clone(self.template).set_params(**self.settings)


def from_estimator(
    estimator: Any, name: str | None = None, **attributes: Any
) -> type[EstimatorMethod]:
    """Return a method that fits a clone of `estimator` in each fold.

    Args:
        estimator: A classifier or pipeline with `predict_proba`. Any fitted state is dropped.
        name: The name of its row; by default that of its class, or of its last step's.
        **attributes: Further attributes of `EstimatorMethod`, such as `vector` and `impute`. The
            keys of `defaults` and `space` are parameters as `set_params` names them.

    Raises:
        InputError: If the object is no such classifier, or an attribute is unknown.

    Example:
        >>> from sklearn.naive_bayes import GaussianNB
        >>> from_estimator(GaussianNB()).name
        'GaussianNB'
    """
    from sklearn.base import clone

    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise InputError(
            f"{estimator!r} is not a scikit-learn estimator object, such as `GaussianNB()`."
        )
    steps = [step for _, step in getattr(estimator, "steps", [("", estimator)])]
    kinds = [type(step).__name__ for step in steps if hasattr(step, "fit")]
    if not hasattr(estimator, "predict_proba"):
        raise InputError(f"{kinds[-1]} {NO_PROBABILITIES}")
    if unknown := [key for key in attributes if not hasattr(EstimatorMethod, key)]:
        raise InputError(f"A method has no attribute {', '.join(unknown)}.")
    template = clone(estimator)
    body = {
        "__module__": __name__,
        "__doc__": f"{', then '.join(kinds)}.",
        "name": name or kinds[-1],
        "template": template,
    }
    return type(kinds[-1], (WrappedEstimator,), body | attributes)
