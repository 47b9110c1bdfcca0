"""Boosted trees for the hazard in each interval of follow-up."""

from pathlib import Path

import numpy as np

from methods.contract import Settings
from methods.estimator import Examples
from methods.families.boosting import LightGBM
from methods.limits import Allowed
from methods.steps import CUTS, Intervals


class HazardLightGBM(LightGBM):
    """A discrete-time hazard model by LightGBM, on the history summary."""

    name = "hazard_lgbm"
    group = "survival"
    survival = True
    defaults = {"cuts": CUTS}
    limits = {"cuts": Allowed(0, 100)}

    def fit_rows(self, train: Examples, validation: Examples, classes: int) -> None:
        assert train.follow_up and validation.follow_up
        self.intervals = Intervals.fit(train.follow_up, self.settings["cuts"])
        super().fit_rows(
            self.intervals.steps(train.follow_up).table(train.rows),
            self.intervals.steps(validation.follow_up).table(validation.rows),
            classes,
        )

    def parameters(self) -> Settings:
        return {name: value for name, value in self.settings.items() if name != "cuts"}

    def predict_rows(self, rows: np.ndarray) -> np.ndarray:
        return self.intervals.probabilities(self.passing(rows, self.intervals.forecast.item()))

    def save_model(self, path: Path) -> None:
        super().save_model(path)
        self.intervals.save(path.parent)

    def load_model(self, path: Path) -> None:
        super().load_model(path)
        self.intervals = Intervals.load(path.parent)
