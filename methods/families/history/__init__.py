"""Methods on a summary of each patient's whole history."""

from methods.estimator import Logistic
from methods.families.boosting import XGBoost
from methods.families.history.ensemble import HistoryEnsemble
from methods.vector_networks import TabM
from methods.vectors.mixed import MixedEffectsVector


class HistoryLogistic(Logistic):
    """Logistic regression on the history summary."""

    name = "history_lr"
    group = "history"
    defaults = {"C": 0.03}


class HistoryXGBoost(XGBoost):
    """XGBoost on the history summary."""

    name = "history_xgb"
    group = "history"


class HistoryTabM(TabM):
    """TabM, many perceptrons that share most weights, on the history summary."""

    name = "history_tabm"
    group = "history"


class MixedEffects(Logistic):
    """Logistic regression on each scale's random intercept and slope, and the static columns."""

    name = "mixed_effects"
    group = "history"
    citation = "Laird and Ware, Biometrics 1982"
    needs = ("scales",)
    vector = MixedEffectsVector


METHODS = (MixedEffects, HistoryLogistic, HistoryXGBoost, HistoryTabM, HistoryEnsemble)
