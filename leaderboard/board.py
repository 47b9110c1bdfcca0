"""Scores, the ranking and the comparisons with the reference."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from leaderboard.predictions import Predictions
from leaderboard.results import UNIT, Results, Run
from leaderboard.statistics.bootstrap import bootstrap
from leaderboard.statistics.delong import delong
from leaderboard.statistics.paired import ALPHA, PairedTest, corrected_t, judge, plain_t
from protocols.metrics import LOWER_IS_BETTER, METRICS, TWO_CLASS_METRICS, score_fold

BETTER, WORSE, UNCLEAR, UNTESTABLE = "better", "worse", "not distinguishable", "not testable"
_COMPARISON = [
    *("method", "reference", "metric", "difference", "ci_low", "ci_high", "p", "p_holm"),
    *("detectable", "detectable_holm", "verdict", "test"),
]


@dataclass(frozen=True)
class Board:
    """A scored run. Every table is worked out when it is first asked for."""

    run: Run
    predictions: Predictions
    scores: pd.DataFrame

    @property
    def metrics(self) -> tuple[str, ...]:
        return _metrics(self.run)

    @cached_property
    def metric(self) -> str:
        """The ranking metric: the primary one, unless an absent class leaves it undefined."""
        primary = self.run.protocol.primary_metric
        return "accuracy" if self.scores[primary].isna().any() else primary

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
        return self._compare(self._against_reference, self.metrics, deciding=True)

    @cached_property
    def primary(self) -> pd.DataFrame:
        """The comparisons in the ranking metric, indexed by method."""
        return self.comparisons[self.comparisons["metric"] == self.metric].set_index("method")

    @cached_property
    def second_views(self) -> pd.DataFrame:
        """The same comparisons by the other tests."""
        return self._compare(self._against_reference, self.metrics, deciding=False)

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """All pairs in the ranking metric, as one family for Holm's correction."""
        return self._compare(list(combinations(self.ranking, 2)), (self.metric,), deciding=True)

    @property
    def _against_reference(self) -> list[tuple[str, str]]:
        reference = self.run.reference
        others = [method for method in self.ranking if method != reference]
        return [(method, reference) for method in others] if reference in self.run.rows else []

    @cached_property
    def _fold_scores(self) -> dict[str, np.ndarray]:
        return {m: self.scores[m].to_numpy().reshape(len(self.run.rows), -1) for m in self.metrics}

    @cached_property
    def _deciding_test(self) -> PairedTest:
        if self.run.external:
            return self._bootstrap()
        return corrected_t(self._fold_scores, self.run.protocol.folds)

    def _other_tests(self) -> list[PairedTest]:
        if self.run.external:
            return [delong(self.predictions)]
        return [self._bootstrap(), delong(self.predictions), plain_t(self._fold_scores)]

    def _bootstrap(self) -> PairedTest:
        return bootstrap(self.predictions, self.run.classes.index(self.run.focus), self.run.seed)

    def _compare(
        self, pairs: list[tuple[str, str]], metrics: tuple[str, ...], deciding: bool
    ) -> pd.DataFrame:
        if not pairs:
            return pd.DataFrame(columns=_COMPARISON)
        names = pd.DataFrame(pairs, columns=["method", "reference"])
        first, second = (pd.Index(self.predictions.methods).get_indexer(names[c]) for c in names)
        families = []
        for test in [self._deciding_test] if deciding else self._other_tests():
            for metric in filter(test.replicates.__contains__, metrics):
                means = self._fold_scores[metric].mean(axis=1)
                error = test.standard_error(metric, first, second)
                family = names.join(judge(means[first] - means[second], error, test.degrees))
                families.append(family.assign(metric=metric, test=test.name))
        table = pd.concat(families, ignore_index=True)
        return table.assign(verdict=_verdicts(table))[_COMPARISON]


def build_board(results: Results) -> Board:
    run, predictions = results.run, results.predictions
    focus = run.classes.index(run.focus)
    seconds = results.fits.set_index(UNIT)["fit_seconds"].to_dict()
    rows = []
    for position, method in enumerate(predictions.methods):
        for fold in predictions.folds:
            validation, test, unit = fold.validation, fold.test, (method, fold.repeat, fold.number)
            scores = score_fold(
                validation.labels,
                validation.proba[position],
                test.labels,
                test.proba[position],
                focus,
            )
            rows.append(dict(zip(UNIT, unit, strict=True), **scores, fit_seconds=seconds.get(unit)))
    numbers = [*_metrics(run), "threshold", "fit_seconds"]
    table = pd.DataFrame(rows, columns=[*UNIT, *numbers])
    return Board(run, predictions, table.astype(dict.fromkeys(numbers, float)))


def _metrics(run: Run) -> tuple[str, ...]:
    return METRICS + (TWO_CLASS_METRICS if len(run.classes) == 2 else ())


def _verdicts(table: pd.DataFrame) -> np.ndarray:
    better = (table["difference"] > 0) != table["metric"].isin(LOWER_IS_BETTER)
    cases = [table["p"].isna(), table["p_holm"] >= ALPHA, better]
    return np.select(cases, [UNTESTABLE, UNCLEAR, BETTER], WORSE)
