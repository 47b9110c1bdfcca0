"""Scores, the ranking and the comparisons with the reference."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations

import numpy as np
import pandas as pd

from leaderboard.predictions import Predictions
from leaderboard.results import UNIT, Results, Run
from leaderboard.statistics.choice import Procedure, procedures
from leaderboard.statistics.paired import ALPHA, judge
from protocols.metrics import LOWER_IS_BETTER, METRICS, TWO_CLASS_METRICS

BETTER, WORSE, UNCLEAR, UNTESTABLE = "better", "worse", "not distinguishable", "not testable"
_COMPARISON = [
    *("method", "reference", "metric", "difference", "ci_low", "ci_high", "p", "p_holm"),
    *("detectable", "detectable_holm", "verdict", "test"),
]


@dataclass(frozen=True)
class Board:
    """A scored run. Every table is computed on first use."""

    run: Run
    predictions: Predictions
    metrics: tuple[str, ...]
    scores: pd.DataFrame

    @cached_property
    def metric(self) -> str:
        """The ranking metric: the primary one, unless an absent class leaves it undefined."""
        primary = self.run.protocol.primary_metric
        return "accuracy" if self.scores[primary].isna().any() else primary

    @property
    def other_metrics(self) -> list[str]:
        return [metric for metric in self.metrics if metric != self.metric]

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """Mean and sample SD over folds, best first."""
        table = self.scores.groupby("method", sort=False)[[*self.metrics, "fit_seconds"]]
        summary = table.agg(["mean", "std"])
        summary.columns = [f"{m}_{'sd' if kind == 'std' else kind}" for m, kind in summary.columns]
        ranked = summary.sort_values(f"{self.metric}_mean", ascending=False, kind="stable")
        return ranked.reset_index()

    @property
    def ranking(self) -> list[str]:
        return self.leaderboard["method"].tolist()

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Each method minus the reference, by the deciding test. Empty without a reference."""
        return self._compare(self._against_reference, self.metrics, self.tests[:1])

    @cached_property
    def primary(self) -> pd.DataFrame:
        """The comparisons in the ranking metric, indexed by method."""
        return self.comparisons[self.comparisons["metric"] == self.metric].set_index("method")

    @cached_property
    def second_views(self) -> pd.DataFrame:
        """The same comparisons by the other tests."""
        return self._compare(self._against_reference, self.metrics, self.tests[1:])

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """All pairs in the ranking metric, as one family for Holm's correction."""
        return self._compare(list(combinations(self.ranking, 2)), (self.metric,), self.tests[:1])

    @property
    def _against_reference(self) -> list[tuple[str, str]]:
        reference = self.run.reference
        others = [method for method in self.ranking if method != reference]
        return [(method, reference) for method in others] if reference in self.run.rows else []

    @cached_property
    def _fold_scores(self) -> dict[str, np.ndarray]:
        shape = len(self.predictions.methods), len(self.predictions.folds)
        return {m: self.scores[m].to_numpy().reshape(shape) for m in self.metrics}

    @property
    def tests(self) -> list[Procedure]:
        """The deciding test, then the second views."""
        return procedures(self.run, self.predictions, self._fold_scores)

    def _compare(
        self, pairs: list[tuple[str, str]], metrics: tuple[str, ...], tests: list[Procedure]
    ) -> pd.DataFrame:
        if not pairs:
            return pd.DataFrame(columns=_COMPARISON)
        names = pd.DataFrame(pairs, columns=["method", "reference"])
        first, second = (pd.Index(self.predictions.methods).get_indexer(names[c]) for c in names)
        families = []
        for procedure in tests:
            test = procedure.compute()
            for metric in filter(test.replicates.__contains__, metrics):
                means = self._fold_scores[metric].mean(axis=1)
                error = test.standard_error(metric, first, second)
                family = names.join(judge(means[first] - means[second], error, test.degrees))
                families.append(family.assign(metric=metric, test=procedure.name))
        table = pd.concat(families, ignore_index=True)
        return table.assign(verdict=_verdicts(table))[_COMPARISON]


def build_board(results: Results) -> Board:
    """Score every method in every fold."""
    run, predictions = results.run, results.predictions
    metrics = METRICS + TWO_CLASS_METRICS * (len(run.classes) == 2)
    seconds = results.fits.set_index(UNIT)["fit_seconds"].to_dict()
    rows: dict[str, list[tuple]] = {method: [] for method in predictions.methods}
    for fold in predictions.folds:
        scores = fold.scores(run.focus_label, np.ones((len(fold.patients), 1)))
        thresholds = fold.thresholds(run.focus_label)
        columns = np.column_stack([*(scores[metric] for metric in metrics), thresholds])
        for method, values in zip(rows, columns, strict=True):
            unit = (method, fold.repeat, fold.number)
            rows[method].append((*unit, *values, seconds.get(unit)))
    numbers = [*metrics, "threshold", "fit_seconds"]
    table = pd.DataFrame(list(chain(*rows.values())), columns=[*UNIT, *numbers])
    return Board(run, predictions, metrics, table.astype(dict.fromkeys(numbers, float)))


def _verdicts(table: pd.DataFrame) -> np.ndarray:
    better = (table["difference"] > 0) != table["metric"].isin(LOWER_IS_BETTER)
    cases = [table["p"].isna(), table["p_holm"] >= ALPHA, better]
    return np.select(cases, [UNTESTABLE, UNCLEAR, BETTER], WORSE)
