from sklearn.ensemble import ExtraTreesClassifier

from methods.estimator import EstimatorMethod


class ExtraTrees(EstimatorMethod):
    """Extremely randomised trees on the history summary."""

    def estimator(self):
        return ExtraTreesClassifier(100, min_samples_leaf=3)
