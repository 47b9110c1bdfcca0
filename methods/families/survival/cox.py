"""The Cox model. Visits make many events tie, so all of it uses Efron's approximation."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from methods.contract import Range
from methods.estimator import Examples, VectorMethod
from methods.limits import Allowed
from methods.vectors.history import HistoryVector, SeriesStatistics
from protocols.censoring import FollowUp


class Cox(VectorMethod):
    """A Cox proportional hazards model with a ridge penalty, on the history summary."""

    name = "cox"
    group = "survival"
    citation = "Cox, JRSS B 1972"
    survival = True
    model_file = "cox.safetensors"
    defaults = {"C": 0.03}
    space = {"C": Range(1e-4, 1e1, log=True)}
    limits = {"C": Allowed(1e-9)}
    encode: HistoryVector

    def fit_rows(self, train: Examples, validation: Examples, classes: int) -> None:
        assert train.follow_up
        # An input's statistics share one penalty. Otherwise a scale, with eleven columns, would be
        # shrunk far less than age, with one.
        summarised = [column.source != "static" for column in self.encode.columns()]
        spread = np.where(summarised, len(SeriesStatistics._fields) ** -0.5, 1)
        scaled = ridge_coefficients(train.rows * spread, train.follow_up, self.settings["C"])
        self.coefficients = scaled * spread
        self.baseline = baseline_hazard(np.exp(train.rows @ self.coefficients), train.follow_up)

    def predict_rows(self, rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            hazard = self.baseline * np.exp(rows @ self.coefficients)
        return np.column_stack([np.exp(-hazard), -np.expm1(-hazard)])

    def save_model(self, path: Path) -> None:
        save_file({"coefficients": self.coefficients, "baseline": np.array(self.baseline)}, path)

    def load_model(self, path: Path) -> None:
        arrays = load_file(path)
        self.coefficients, self.baseline = arrays["coefficients"], arrays["baseline"].item()


def ridge_coefficients(rows: np.ndarray, follow_up: FollowUp, variance: float) -> np.ndarray:
    """Maximise the partial likelihood under a normal prior of this `variance`."""
    from scipy.optimize import minimize
    from statsmodels.duration.hazard_regression import PHReg

    model = PHReg(follow_up.time, rows, follow_up.event, ties="efron", hasconst=False)

    # PHReg's own penalised fit goes one coefficient at a time, which is too slow for hundreds.
    def loss(beta: np.ndarray) -> tuple[float, np.ndarray]:
        penalty = beta @ beta / (2 * variance)
        return penalty - model.loglike(beta), beta / variance - model.score(beta)

    return minimize(loss, np.zeros(rows.shape[1]), jac=True, method="L-BFGS-B").x


def baseline_hazard(ratios: np.ndarray, follow_up: FollowUp) -> float:
    """The cumulative hazard at the horizon for a hazard ratio of 1.

    Tied events leave the risk set a share at a time. Breslow's estimator keeps them all in it,
    and so understates the risk.
    """
    total, time = 0.0, follow_up.time
    for month in np.unique(time[follow_up.labels == 1]):
        tied = ratios[follow_up.event & (time == month)]
        total += np.sum(1 / (ratios[time >= month].sum() - np.arange(len(tied)) * tied.mean()))
    return total
