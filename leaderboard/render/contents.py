"""What a run's report holds: sections of figures and tables, and the numbers behind them."""

from dataclasses import dataclass, field

import pandas as pd

from leaderboard.analyses import attention, classes, convergence, subgroups, survival
from leaderboard.analyses.importance import importance
from leaderboard.analyses.maps import brain_maps
from leaderboard.board import ABLATIONS, Board
from leaderboard.figures import at_attn, cascade, differences, training
from leaderboard.figures.classes import confusions, curves
from leaderboard.figures.sheet import Drawing
from leaderboard.figures.style import style
from leaderboard.figures.survival import kaplan_meier
from leaderboard.results import Results
from leaderboard.tables.cases import corrected_counts
from leaderboard.tables.hypotheses import hypotheses_table
from leaderboard.tables.importance import importance_table
from leaderboard.tables.main import Table, second_views
from leaderboard.tables.papers import paper_tables, per_class_table
from leaderboard.tables.survival import censored_table, risk_table
from leaderboard.threads import one_thread


@dataclass
class Section:
    """`numbers` become CSV files."""

    title: str
    figures: list[Drawing] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    numbers: dict[str, pd.DataFrame] = field(default_factory=dict)

    def draw(self, figure: Drawing | None) -> None:
        self.figures += [figure] if figure else []


def contents(results: Results, board: Board) -> list[Section]:
    """The sections for which the run has outputs."""
    builders = [_differences, _importance, _classes, _survival, _training, _at_attn, _cascade]
    with style(), one_thread():
        sections = [build(results, board) for build in builders if board.ranking]
        sections += [Section("Paper tables", tables=paper_tables(board)), _cohort(results)]
    return [section for section in sections if section.figures or section.tables]


def _differences(results: Results, board: Board) -> Section:
    section = Section("Differences")
    if (ablations := hypotheses_table(board, ABLATIONS)).rows:
        section.tables.append(ablations)
    if not board.primary.empty:
        section.draw(differences.forest(board))
        section.tables.append(second_views(board))
        section.numbers["second_views"] = board.second_views
    if not board.pairs.empty:
        section.draw(differences.matrix(board))
        section.numbers["pairs"] = board.pairs
    return section


def _importance(results: Results, board: Board) -> Section:
    if (drops := importance(results, board)).empty:
        return Section("Inputs")
    return Section("Inputs", [], [importance_table(board, drops)], {"importance": drops})


def _classes(results: Results, board: Board) -> Section:
    scores = classes.per_class(board)
    section = Section("Classes", [], [per_class_table(board, scores)], {"per_class": scores})
    section.draw(curves(board))
    section.draw(confusions(board))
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
        section.draw(training.learning(board, losses, steps))
        section.numbers["convergence"] = steps.reset_index()
    section.draw(training.cost(board))
    return section


def _at_attn(results: Results, board: Board) -> Section:
    section, run = Section("AT-Attn"), results.run
    if pair := subgroups.matched_pair(run):
        if len(gains := subgroups.subgroup_gains(board, results.patients, pair)):
            section.draw(at_attn.subgroups(run, gains, pair))
            section.numbers["subgroups"] = gains
        if (cases := corrected_counts(board, pair)).rows:
            section.tables.append(cases)
    method = attention.explained_row(results, "at_attn", "cross_attention")
    if method and attention.has_enough_patients(stored := results.explanations[method]):
        distance, peaks = (
            attention.without_small_groups(summary(stored))
            for summary in (attention.by_distance, attention.by_peak_rank)
        )
        entropy = attention.entropy(stored, board)
        section.draw(at_attn.attention(run, method, distance, peaks, entropy))
        section.numbers["attention_by_distance"] = distance.assign(method=method)
        section.numbers["attention_by_peak"] = peaks.assign(method=method)
    return section


def _cascade(results: Results, board: Board) -> Section:
    section, run = Section("CASCADE-Net"), results.run
    method = attention.explained_row(results, "cascade_net", "grid_attention")
    if method and len(table := attention.over_time(results.explanations[method], board)):
        section.draw(cascade.over_time(run, method, table))
        section.numbers["attention_over_time"] = table.assign(method=method)
    for stream in ("mri", "pet"):
        method = attention.explained_row(results, "cascade_net", f"{stream}_patients")
        if method and (maps := brain_maps(results.explanations[method], board, stream)):
            section.draw(cascade.brain(run, method, stream, maps))
    return section


def _cohort(results: Results) -> Section:
    steps = pd.DataFrame(results.run.funnel.steps).rename(columns={"label": "step"})
    section = Section("Cohort", numbers={"funnel": steps})
    section.draw(training.funnel(results.run))
    return section
