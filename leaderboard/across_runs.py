"""One leaderboard over several runs: scores side by side, mean ranks and pooled differences."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from leaderboard.board import Board
from leaderboard.statistics.multiplicity import holm
from leaderboard.statistics.paired import ALPHA
from leaderboard.statistics.pooling import pool
from leaderboard.statistics.verdicts import BETTER, UNCLEAR, UNTESTABLE, WORSE
from protocols.metrics import LOWER_IS_BETTER

POOLED = [
    *("cohorts", "difference", "ci_low", "ci_high", "p"),
    *("i2", "tau", "p_heterogeneity", "random_low", "random_high"),
]


@dataclass(frozen=True)
class AcrossRuns:
    """`boards` holds each run by its name, and runs that share patients have one of `cohorts`."""

    boards: dict[str, Board]
    cohorts: np.ndarray
    metric: str
    reference: str

    @property
    def simulated(self) -> bool:
        return any(board.run.simulated for board in self.boards.values())

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Mean scores, a row per method and a column per run."""
        return pd.concat({n: board.means[self.metric] for n, board in self.boards.items()}, axis=1)

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """Best mean rank first. Only the methods that every run has are ranked."""
        scores = self.scores * (-1 if self.metric in LOWER_IS_BETTER else 1)
        summary = {
            "mean_rank": scores.dropna().rank(ascending=False).mean(axis=1),
            "largest_gap": (scores.max() - scores).max(axis=1),
        }
        table = pd.DataFrame(summary, scores.index).join(self._pooled)
        table = table.join(self.scores.add_prefix(f"{self.metric}:"))
        table = table.sort_values(["mean_rank", "largest_gap"]).rename_axis("method").reset_index()
        return table.assign(reference=self.reference, metric=self.metric, simulated=self.simulated)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each run's differences from the reference, with its deciding test's noise."""
        tables = []
        for (name, board), cohort in zip(self.boards.items(), self.cohorts, strict=True):
            scores = board.means[self.metric]
            contrasts = np.eye(len(scores)) - (scores.index == self.reference)
            noise = board.test_of(self.metric).noise(self.metric, contrasts)
            found = {
                "difference": contrasts @ scores,
                "error": noise.error,
                "degrees": noise.degrees,
            }
            table = pd.DataFrame({"run": name, "cohort": cohort, "method": scores.index} | found)
            tables.append(table[table["method"] != self.reference])
        return pd.concat(tables, ignore_index=True)

    @property
    def _pooled(self) -> pd.DataFrame:
        """A run in which a difference shows no noise has no weight to give it, and is left out."""
        columns = ["difference", "error", "degrees", "cohort"]
        pooled = {
            method: pool(*(runs[column].to_numpy() for column in columns))
            for method, runs in self.differences.dropna().groupby("method")
        }
        others = self.scores.index.drop(self.reference)
        table = pd.DataFrame.from_dict(pooled, "index").reindex(others).reindex(columns=POOLED)
        table["p_holm"] = holm(table["p"].to_numpy(float))
        better = (table["difference"] > 0) != (self.metric in LOWER_IS_BETTER)
        cases = [table["p"].isna(), table["p_holm"] >= ALPHA, better]
        return table.assign(verdict=np.select(cases, [UNTESTABLE, UNCLEAR, BETTER], WORSE))
