"""What a run's report holds: sections of figures and tables, and the numbers behind them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import pandas as pd

from leaderboard.analyses import attention, classes, convergence, subgroups, survival
from leaderboard.analyses.characteristics import from_traits
from leaderboard.analyses.importance import importance
from leaderboard.analyses.maps import brain_maps
from leaderboard.analyses.mechanisms import mechanisms
from leaderboard.analyses.subgroup_scores import subgroup_scores
from leaderboard.analyses.trajectories import trajectories
from leaderboard.board import ABLATIONS, Board
from leaderboard.figures import at_attn, cascade, differences, training
from leaderboard.figures.classes import confusions
from leaderboard.figures.curves import curves, decision_curves
from leaderboard.figures.export import Exported, export
from leaderboard.figures.sheet import Drawing
from leaderboard.figures.style import style
from leaderboard.figures.survival import kaplan_meier
from leaderboard.results import Results
from leaderboard.tables.calibration import calibration_table
from leaderboard.tables.cases import corrected_counts
from leaderboard.tables.cohort import cohort_table, subgroup_tables
from leaderboard.tables.hypotheses import hypotheses_table
from leaderboard.tables.importance import importance_table
from leaderboard.tables.main import Table, second_views
from leaderboard.tables.mechanisms import mechanisms_table
from leaderboard.tables.papers import paper_tables, per_class_table
from leaderboard.tables.survival import censored_table, risk_table
from leaderboard.text.provenance import stamp
from leaderboard.text.tuning import choices
from leaderboard.threads import Share, in_turn, one_thread


@dataclass
class Section:
    """`numbers` become CSV files. The page folds all away but what `opened` names."""

    title: str
    drawings: list[Drawing] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    numbers: dict[str, pd.DataFrame] = field(default_factory=dict)
    opened: tuple[str, ...] = ()
    figures: list[Exported] = field(default_factory=list)  # what the drawings become

    def draw(self, figure: Drawing | None, csv: str = "") -> None:
        """`csv` names the numbers behind the figure, if they are not under its own name."""
        self.drawings += [replace(figure, csv=csv or figure.name)] if figure else []

    def draw_with_numbers(self, drawn: tuple[Drawing, pd.DataFrame] | None) -> None:
        if drawn:
            self.draw(drawn[0])
            self.numbers[drawn[0].name] = drawn[1]


def contents(results: Results, board: Board, share: Share = in_turn) -> list[Section]:
    """The sections for which the run has outputs."""
    builders = [
        _differences,
        _importance,
        _classes,
        _calibration,
        _subgroups,
        _survival,
        _training,
        _mechanisms,
        _at_attn,
        _cascade,
    ]
    builders = [*(builders if len(board.leaderboard) else ()), _papers, _cohort]
    sections = share(_finished, builders, (results, board))
    return [section for section in sections if section.figures or section.tables]


def _finished(build: Callable[[Results, Board], Section], scored: tuple[Results, Board]) -> Section:
    with style(), one_thread():
        section = build(*scored)
    figures = [export(drawing, stamp(scored[1].run)) for drawing in section.drawings]
    return replace(section, drawings=[], figures=figures)


def _differences(results: Results, board: Board) -> Section:
    section = Section("Differences", opened=("pairs",))
    if (ablations := hypotheses_table(board, ABLATIONS)).rows:
        section.tables.append(ablations)
    if not board.primary.empty:
        section.draw(differences.forest(board), "comparisons")
        section.tables.append(second_views(board))
        section.numbers["second_views"] = board.second_views
    if not board.pairs.empty:
        section.draw(differences.matrix(board))
        section.numbers["pairs"] = board.pairs
    return section


def _importance(results: Results, board: Board) -> Section:
    if (drops := importance(results, board)).empty:
        return Section("Inputs")
    return Section(
        "Inputs", [], [importance_table(board, drops)], {"importance": drops}, ("importance",)
    )


def _classes(results: Results, board: Board) -> Section:
    scores = classes.per_class(board)
    section = Section("Classes", [], [per_class_table(board, scores)], {"per_class": scores})
    section.draw_with_numbers(curves(board))
    section.draw_with_numbers(confusions(board))
    return replace(section, opened=("curves",))


def _calibration(results: Results, board: Board) -> Section:
    lines = classes.calibration_lines(board)
    section = Section("Calibration", [], [calibration_table(board, lines)], {"calibration": lines})
    section.draw_with_numbers(decision_curves(board))
    return replace(section, opened=("decision_curves",))


def _subgroups(results: Results, board: Board) -> Section:
    run, scores = board.run, subgroup_scores(board, results.patients)
    section = Section("Subgroups", tables=subgroup_tables(board, scores))
    pair = subgroups.matched_pair(run)
    if pair and len(gains := subgroups.subgroup_gains(board, results.patients, pair)):
        section.draw(at_attn.subgroups(run, gains, pair))
        scores = pd.concat([gains, scores])
    section.numbers["subgroups"] = scores
    return section


def _survival(results: Results, board: Board) -> Section:
    section, run, follow_up = Section("Time to event"), board.run, board.predictions.follow_up
    if follow_up and len(risks := survival.risk_curves(board, follow_up)):
        section.draw(kaplan_meier(run, risks))
        section.tables.append(risk_table(run, risks, survival.deaths(board, follow_up)))
        section.numbers["kaplan_meier"] = risks
        if len(traits := survival.censored_and_rest(board, follow_up)):
            section.tables.append(censored_table(run, traits))
            section.numbers["censored"] = traits
    return section


def _training(results: Results, board: Board) -> Section:
    section = Section("Training")
    if len(losses := convergence.validation_losses(results)):
        steps = convergence.convergence(losses)
        section.draw(training.learning(board, losses, steps), "convergence")
        section.numbers["convergence"] = steps.reset_index()
    section.draw(training.cost(board), "leaderboard")
    if len(chosen := choices(board)):
        section.numbers["choices"] = chosen
    return section


def _mechanisms(results: Results, board: Board) -> Section:
    if (found := mechanisms(results)).empty:
        return Section("Mechanisms")
    return Section("Mechanisms", [], [mechanisms_table(board, found)], {"mechanisms": found})


def _at_attn(results: Results, board: Board) -> Section:
    section, run = Section("AT-Attn"), results.run
    if (pair := subgroups.matched_pair(run)) and (cases := corrected_counts(board, pair)).rows:
        section.tables.append(cases)
    method = attention.explained_row(results, "at_attn", "slots")
    if method and len(means := trajectories(results.explanations[method], board)):
        section.draw(at_attn.trajectories(run, means))
        section.numbers["trajectories"] = means
    method = attention.explained_row(results, "at_attn", "cross_attention")
    if method and attention.has_enough_patients(stored := results.explanations[method]):
        distance, peaks = (
            attention.without_small_groups(summary(stored))
            for summary in (attention.by_distance, attention.by_peak_rank)
        )
        entropy = attention.entropy(stored, board)
        section.draw(
            at_attn.attention(run, method, distance, peaks, entropy), "attention_by_distance"
        )
        section.numbers["attention_by_distance"] = distance.assign(method=method)
        section.numbers["attention_by_peak"] = peaks.assign(method=method)
    return section


def _cascade(results: Results, board: Board) -> Section:
    section, run = Section("CASCADE-Net"), results.run
    trained = set(results.curves.loc[results.curves["metric"] == "train_loss", "method"])
    if family := [n for n, row in run.rows.items() if row.group == "cascade" and n in trained]:
        section.numbers["loss_gap"] = convergence.generalisation(results, family)
        section.draw(cascade.losses(run, section.numbers["loss_gap"]))
    method = attention.explained_row(results, "cascade_net", "grid_attention")
    if method and len(table := attention.over_time(results.explanations[method], board)):
        section.draw(cascade.over_time(run, method, table))
        section.numbers["attention_over_time"] = table.assign(method=method)
    for stream in ("mri", "pet"):
        method = attention.explained_row(results, "cascade_net", f"{stream}_patients")
        if method and (maps := brain_maps(results.explanations[method], board, stream)):
            section.draw(cascade.brain(run, method, stream, maps))
    return section


def _papers(results: Results, board: Board) -> Section:
    return Section("Paper tables", tables=paper_tables(board))


def _cohort(results: Results, board: Board) -> Section:
    steps = pd.DataFrame(results.run.funnel.steps).rename(columns={"label": "step"})
    section = Section("Cohort", numbers={"funnel": steps})
    section.draw(training.funnel(results.run))
    stored = not results.characteristics.empty
    if stored or results.run.rows:
        cells = results.characteristics if stored else from_traits(results)
        section.tables.append(cohort_table(cells, stored))
        section.numbers["cohort"] = cells
    return section
