"""Scores, the ranking and every family of comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations

import numpy as np
import pandas as pd

from leaderboard.predictions import Predictions
from leaderboard.results import UNIT, Results, Run
from leaderboard.statistics.choice import Procedure, procedures
from leaderboard.statistics.multiplicity import could_be_best
from leaderboard.statistics.paired import PairedTest, score_interval
from leaderboard.statistics.verdicts import COLUMNS, family
from leaderboard.threads import one_thread
from protocols.calibration import CALIBRATION, calibration_line
from protocols.metrics import C_INDEX, METRICS, TWO_CLASS_METRICS

DECLARED, ABLATIONS = "declared", "ablations"


@dataclass(frozen=True)
class Board:
    """A scored run. Every table is computed on first use."""

    run: Run
    predictions: Predictions
    metrics: tuple[str, ...]
    scores: pd.DataFrame
    patients: pd.DataFrame

    @cached_property
    def sites(self) -> np.ndarray | None:
        """Under `split_by`, the site or phase of each of `predictions.ids`, as a number."""
        if self.run.external or not (key := self.run.protocol.split_by):
            return None
        return pd.factorize(self.patients.set_index("patient")[key][self.predictions.ids])[0]

    @cached_property
    def metric(self) -> str:
        """The ranking metric: the primary one, unless an absent class leaves it undefined."""
        primary = self.run.protocol.primary_metric
        return "accuracy" if self.scores[primary].isna().any() else primary

    @property
    def other_metrics(self) -> list[str]:
        return [metric for metric in self.metrics if metric != self.metric]

    @cached_property
    def tests(self) -> list[Procedure]:
        """The deciding test, then the second views."""
        shape = len(self.predictions.methods), len(self.predictions.folds)
        fold_scores = {m: self.scores[m].to_numpy().reshape(shape) for m in self.metrics}
        return procedures(self.run, self.predictions, fold_scores, self.sites)

    def test_of(self, metric: str) -> PairedTest:
        """The deciding test for one metric alone, which is far quicker than for all."""
        return replace(self, metrics=(metric,)).tests[0].test

    @cached_property
    def means(self) -> pd.DataFrame:
        """Each metric's mean over folds, by method, in the order of the predictions."""
        return self.scores.groupby("method", sort=False)[list(self.metrics)].mean()

    @cached_property
    def ranking(self) -> list[str]:
        return self.means[self.metric].sort_values(ascending=False, kind="stable").index.tolist()

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """Best first: mean and sample SD over folds, 95% intervals, and `could_be_best`."""
        folds = self.scores.groupby("method", sort=False)[[*self.metrics, "fit_seconds"]]
        table = folds.agg(["mean", "std"])
        table.columns = [f"{m}_{'sd' if kind == 'std' else kind}" for m, kind in table.columns]
        ends = [f"{metric}_{end}" for metric in self.metrics for end in ("low", "high")]
        table = table.assign(**dict.fromkeys(ends, np.nan), could_be_best=True)
        if self.ranking:
            test, each = self.tests[0].test, np.eye(len(table))
            means = {metric: self.means[metric].to_numpy() for metric in self.metrics}
            with one_thread():
                found = [score_interval(m, own, test.noise(m, each)) for m, own in means.items()]
                table[ends] = np.vstack(found).T
                table["could_be_best"] = could_be_best(test, self.metric, means[self.metric])
        return table.loc[self.ranking].reset_index()

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Each method minus its reference, by the deciding test. Empty without a reference."""
        return self.compare(self._against_reference, self.metrics)

    @cached_property
    def primary(self) -> pd.DataFrame:
        """The comparisons in the ranking metric, indexed by method."""
        return self.comparisons[self.comparisons["metric"] == self.metric].set_index("method")

    @cached_property
    def second_views(self) -> pd.DataFrame:
        """The same comparisons by the other tests."""
        return self.compare(self._against_reference, self.metrics, self.tests[1:])

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """All pairs in the ranking metric, as one family."""
        return self.compare(list(combinations(self.ranking, 2)), [self.metric])

    @cached_property
    def hypotheses(self) -> pd.DataFrame:
        """Two more families: the declared comparisons, and each ablation minus its full model."""
        rows = self.run.rows
        in_advance = {(one.method, one.reference): one.in_advance for one in self.run.hypotheses}
        ablations = [(name, row.ablation_of) for name, row in rows.items()]
        families = {
            DECLARED: list(in_advance),
            ABLATIONS: [(name, full) for name, full in ablations if full and full in rows],
        }
        tables = [
            self.compare(pairs, self.metrics).assign(family=name)
            for name, pairs in families.items()
        ]
        table = pd.concat([one for one in tables if len(one)] or tables[:1], ignore_index=True)
        keys = table[["family", "method", "reference"]].to_numpy()
        timing = [in_advance[a, b] if name == DECLARED else None for name, a, b in keys]
        return table.assign(in_advance=pd.array(timing, "boolean"))

    def primary_hypotheses(self, name: str) -> pd.DataFrame:
        """One family of `hypotheses`, in the ranking metric."""
        table = self.hypotheses
        return table[(table["family"] == name) & (table["metric"] == self.metric)]

    def compare(
        self, pairs: list[tuple[str, str]], metrics: Sequence[str], tests: Sequence[Procedure] = ()
    ) -> pd.DataFrame:
        """Test `pairs` of rows as one family per metric; by default with the deciding test."""
        if not pairs:
            return pd.DataFrame(columns=[*COLUMNS, "inactive"])
        margin, patients = self.run.margin, len(self.predictions.ids)
        with one_thread():
            families = [
                family(test, metric, self.means[metric], pairs, margin, patients)
                for test in tests or self.tests[:1]
                for metric in metrics
                if test.only in (None, metric)
            ]
        table = pd.concat(families, ignore_index=True)
        idle = self.run.inactive
        sides = zip(table["method"], table["reference"], strict=True)
        return table.assign(inactive=[idle.get(one, idle.get(other)) for one, other in sides])

    @property
    def _against_reference(self) -> list[tuple[str, str]]:
        pairs = [(method, self.run.reference_of(method)) for method in self.ranking]
        return [(a, b) for a, b in pairs if a != b and b in self.run.rows]


def build_board(results: Results) -> Board:
    """Score every method in every fold."""
    run, predictions = results.run, results.predictions
    metrics = METRICS + TWO_CLASS_METRICS * (len(run.classes) == 2)
    metrics += (C_INDEX,) * bool(predictions.follow_up)
    seconds = results.fits.set_index(UNIT)["fit_seconds"].to_dict()
    rows: dict[str, list[tuple]] = {method: [] for method in predictions.methods}
    for fold in predictions.folds:
        scores = fold.scores(run.focus_label, np.ones((len(fold.patients), 1)))
        thresholds = fold.thresholds(run.focus_label)
        columns = np.column_stack([*(scores[metric] for metric in metrics), thresholds])
        positive, weights = fold.test.labels == run.focus_label, fold.test.weights
        for method, values, proba in zip(rows, columns, fold.test.proba, strict=True):
            line, _ = calibration_line(proba[:, run.focus_label], positive, weights)
            unit = (method, fold.repeat, fold.number)
            rows[method].append((*unit, *values, seconds.get(unit), *line))
    numbers = [*metrics, "threshold", "fit_seconds", *CALIBRATION]
    table = pd.DataFrame(list(chain(*rows.values())), columns=[*UNIT, *numbers])
    table = table.astype(dict.fromkeys(numbers, float))
    return Board(run, predictions, metrics, table, results.patients)
