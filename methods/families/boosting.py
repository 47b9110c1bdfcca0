"""XGBoost and LightGBM on one thread, stopped early on the validation patients' log loss."""

import sys
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from methods.contract import Context, Range, Settings
from methods.estimator import Examples, VectorMethod
from methods.limits import Allowed
from protocols.errors import InputError

REPORT_EVERY = 10
SHARE = Allowed(0.01, 1)


class Booster(VectorMethod):
    defaults = {"max_rounds": 2000, "patience": 30, "learning_rate": 0.05}
    space = {"learning_rate": Range(0.02, 0.3, log=True)}
    limits = {
        "max_rounds": Allowed(1, 100_000),
        "patience": Allowed(1),
        "learning_rate": Allowed(1e-6, 1),
        "max_bin": Allowed(2, 1024),
    }

    def parameters(self) -> Settings:
        """The settings of the booster itself."""
        return self.settings.copy()

    def passing(self, rows: np.ndarray, steps: int) -> np.ndarray:
        """The chance of passing each step, (patients, steps), after a fit to a `Steps.table`."""
        tables = (np.insert(rows, 0, step, axis=1) for step in range(steps))
        return np.column_stack([self.boost(table) for table in tables])

    def predict_rows(self, rows: np.ndarray) -> np.ndarray:
        p = self.boost(rows)
        return np.column_stack([1 - p, p]) if p.ndim == 1 else p / p.sum(axis=1, keepdims=True)

    @abstractmethod
    def boost(self, rows: np.ndarray) -> np.ndarray:
        """The booster's probabilities. For two classes, it gives the second one's alone."""


class XGBoost(Booster):
    citation = "Chen and Guestrin, KDD 2016"
    model_file = "booster.ubj"
    defaults = {
        "max_depth": 4,
        "min_child_weight": 1.0,
        "subsample": 0.8,
        "colsample_bytree": 0.5,
        "reg_lambda": 5.0,
        "max_bin": 64,
    }
    space = Booster.space | {
        "max_depth": Range(2, 8),
        "min_child_weight": Range(0.3, 20.0, log=True),
        "subsample": Range(0.5, 1.0),
        "colsample_bytree": Range(0.2, 1.0),
        "reg_lambda": Range(0.1, 50.0, log=True),
    }
    limits = {
        "max_depth": Allowed(1, 64),
        "min_child_weight": Allowed(0.0),
        "subsample": SHARE,
        "colsample_bytree": SHARE,
        "reg_lambda": Allowed(0.0),
    }

    def fit_rows(self, train: Examples, validation: Examples, classes: int) -> None:
        with _importing("xgboost"):
            import xgboost

        context, parameters = self.context, self.parameters()
        rounds, patience = parameters.pop("max_rounds"), parameters.pop("patience")
        parameters |= {"seed": context.seed, "nthread": 1, "objective": "binary:logistic"}
        if classes > 2:
            parameters |= {"objective": "multi:softprob", "num_class": classes}

        class Report(xgboost.callback.TrainingCallback):
            def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
                (losses,) = evals_log["validation"].values()
                _report(context, epoch + 1, losses[-1])
                return False

        def matrix(table: Examples) -> xgboost.DMatrix:
            return xgboost.DMatrix(table.rows, table.labels, weight=table.weights, nthread=1)

        booster = xgboost.train(
            parameters,
            matrix(train),
            rounds,
            evals=[(matrix(validation), "validation")],
            early_stopping_rounds=patience,
            verbose_eval=False,
            callbacks=[Report()],
        )
        self.booster = booster[: booster.best_iteration + 1]

    def boost(self, rows: np.ndarray) -> np.ndarray:
        return self.booster.inplace_predict(rows).astype(float)

    def save_model(self, path: Path) -> None:
        path.write_bytes(self.booster.save_raw("ubj"))

    def load_model(self, path: Path) -> None:
        with _importing("xgboost"):
            import xgboost

        self.booster = xgboost.Booster({"nthread": 1}, model_file=path)


class LightGBM(Booster):
    citation = "Ke et al., NeurIPS 2017"
    model_file = "booster.txt"
    defaults = {
        "num_leaves": 12,
        "min_data_in_leaf": 10,
        "bagging_fraction": 0.8,
        "feature_fraction": 0.5,
        "lambda_l2": 5.0,
        "max_bin": 63,
    }
    space = Booster.space | {
        "num_leaves": Range(4, 64, log=True),
        "min_data_in_leaf": Range(3, 60, log=True),
        "bagging_fraction": Range(0.5, 1.0),
        "feature_fraction": Range(0.2, 1.0),
        "lambda_l2": Range(0.1, 50.0, log=True),
    }
    limits = {
        "num_leaves": Allowed(2, 4096),
        "min_data_in_leaf": Allowed(1),
        "bagging_fraction": SHARE,
        "feature_fraction": SHARE,
        "lambda_l2": Allowed(0.0),
    }

    def fit_rows(self, train: Examples, validation: Examples, classes: int) -> None:
        with _importing("lightgbm"):
            import lightgbm

        parameters = self.parameters()
        rounds, patience = parameters.pop("max_rounds"), parameters.pop("patience")
        parameters |= {
            "seed": self.context.seed,
            "num_threads": 1,
            "deterministic": True,
            "force_col_wise": True,
            "bagging_freq": 1,
            "verbosity": -1,
            "objective": "binary",
        }
        if classes > 2:
            parameters |= {"objective": "multiclass", "num_class": classes}

        def report(state: Any) -> None:
            _report(self.context, state.iteration + 1, state.evaluation_result_list[0][2])

        def dataset(table: Examples) -> lightgbm.Dataset:
            return lightgbm.Dataset(table.rows, table.labels, weight=table.weights)

        self.booster = lightgbm.train(
            parameters,
            dataset(train),
            rounds,
            valid_sets=[dataset(validation)],
            callbacks=[report, lightgbm.early_stopping(patience, verbose=False)],
        )

    def boost(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.booster.predict(rows, num_threads=1), float)

    def save_model(self, path: Path) -> None:
        path.write_text(self.booster.model_to_string())

    def load_model(self, path: Path) -> None:
        with _importing("lightgbm"):
            import lightgbm

        self.booster = lightgbm.Booster(model_str=path.read_text())


@contextmanager
def _importing(package: str) -> Iterator[None]:
    """Name the remedy for a booster that does not import. On macOS, neither brings its OpenMP."""
    try:
        yield
    except (ImportError, OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        remedy = f"pip install --force-reinstall --no-deps {package}"
        if not isinstance(error, ImportError) and sys.platform == "darwin":
            remedy = "brew install libomp"
        raise InputError(f"{package} cannot be imported ({reason}). Run: {remedy}") from error


def _report(context: Context, rounds: int, loss: float) -> None:
    if rounds == 1 or rounds % REPORT_EVERY == 0:
        context.report(rounds, {"validation_loss": float(loss)})
