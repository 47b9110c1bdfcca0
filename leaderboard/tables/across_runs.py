"""The tables of `bench compare`."""

import pandas as pd

from leaderboard.across_runs import AcrossRuns
from leaderboard.statistics.paired import ALPHA
from leaderboard.tables.main import REFERENCE, Cell, Table
from leaderboard.text import provenance
from leaderboard.text.wording import METRIC_NAMES, count, interval, listing, number, p_value


def headline(across: AcrossRuns) -> str:
    best = across.leaderboard.iloc[0]
    tied = across.leaderboard["method"][across.leaderboard["mean_rank"] == best["mean_rank"]]
    return (
        f"Best mean rank in {METRIC_NAMES[across.metric]} over {len(across.boards)} runs on "
        f"{count(across.cohorts.max(), 'independent cohort')}: {listing(list(tied))}."
    )


def tables(across: AcrossRuns) -> list[Table]:
    return [_scores(across), _pooled(across), _runs(across)]


def _scores(across: AcrossRuns) -> Table:
    rows = [
        [
            Cell(method),
            Cell(number(found["mean_rank"], ".1f"), found["mean_rank"]),
            *(Cell(number(x), x) for x in (found["largest_gap"], *across.scores.loc[method])),
        ]
        for method, found in across.leaderboard.set_index("method").iterrows()
    ]
    notes = [
        "Mean over test folds. Ranks are among the methods that every run has, and are no test. "
        "The largest gap is to the best row of a run."
    ]
    if unequal := [method for method in across.scores.index if len(_variants(across, method)) > 1]:
        notes.append(f"The method or its settings differ between runs for {listing(unequal)}.")
    header = ["Method", "Mean rank", "Largest gap", *across.boards]
    return Table("scores", f"{METRIC_NAMES[across.metric]} by run", header, rows, notes)


def _variants(across: AcrossRuns, method: str) -> set[str]:
    rows = [b.run.rows[method] for b in across.boards.values() if method in b.run.rows]
    return {repr((row.method, sorted(row.settings.items()), row.trials)) for row in rows}


def _pooled(across: AcrossRuns) -> Table:
    def cells(found: pd.Series) -> list[Cell]:
        if found.name == across.reference:
            return [Cell(value=0), Cell(), Cell(REFERENCE, tone=REFERENCE), *[Cell()] * 4]
        low, high = (number(found[end], "+.3f") for end in ("random_low", "random_high"))
        return [
            Cell(interval(*found[["difference", "ci_low", "ci_high"]]), found["difference"]),
            Cell(p_value(found["p_holm"]), found["p_holm"]),
            Cell(found["verdict"], tone=found["verdict"]),
            Cell(number(found["cohorts"], ".0f"), found["cohorts"]),
            Cell(number(found["i2"], ".0%"), found["i2"]),
            Cell(number(found["tau"]), found["tau"]),
            Cell(low if low == high else f"[{low}, {high}]"),
        ]

    board = across.leaderboard.set_index("method")
    header = ["Method", "Pooled difference [95% CI]", "p Holm", "Verdict", "Cohorts"]
    header += ["I-squared", "Between-cohort SD", "Random-effects 95% CI"]
    note = (
        f"Each method minus {across.reference}, as the inverse-variance mean over cohorts, with "
        f"Holm's correction at {ALPHA}. That speaks of these cohorts. I-squared is the share of "
        "the variation between them that noise does not explain, and the random-effects interval "
        "(Hartung-Knapp) speaks of cohorts like them. Runs that share patients count as one cohort."
    )
    rows = [[Cell(method), *cells(found)] for method, found in board.iterrows()]
    return Table("pooled", f"Pooled differences from {across.reference}", header, rows, [note])


def _runs(across: AcrossRuns) -> Table:
    rows = []
    for (name, board), cohort in zip(across.boards.items(), across.cohorts, strict=True):
        run = board.run
        data = run.source.name + " (SIMULATED)" * run.simulated
        facts = [data, provenance.protocol_name(run), f"{len(board.predictions.ids):,}", run.preset]
        rows.append([Cell(text) for text in (name, str(cohort), *facts, str(run.repeats))])
    header = ["Run", "Cohort", "Data", "Protocol", "Patients", "Preset", "Repeats"]
    return Table("runs", "The runs", header, rows)
