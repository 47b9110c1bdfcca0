"""Methods on a summary of each patient's whole history, imaging included."""

from methods.estimator import Logistic
from methods.families.boosting import XGBoost
from methods.families.history.ensemble import HistoryEnsemble
from methods.vector_networks import TabM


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


METHODS = (HistoryLogistic, HistoryXGBoost, HistoryTabM, HistoryEnsemble)
