"""The methods text of a paper, filled in from the run."""

from leaderboard.analyses import SMALLEST_GROUP
from leaderboard.board import ABLATIONS, DECLARED, Board
from leaderboard.results import Run
from leaderboard.statistics.paired import ALPHA, POWER
from leaderboard.text import participants, provenance
from leaderboard.text.escape import plain
from leaderboard.text.findings import equivalence_note, references, tuning_warning
from leaderboard.text.hypotheses import family_note, timing, unequal_inputs
from leaderboard.text.inputs import predictors
from leaderboard.text.labels import is_built_in
from leaderboard.text.tuning import tuning
from leaderboard.text.wording import METRIC_NAMES, count, listing, sentence


def methods_paragraph(board: Board) -> str:
    """Paragraphs, a line each. The first sentence of each is its heading."""
    run = board.run
    warning = [provenance.SIMULATED] * run.simulated
    parts = {
        "Participants and outcome": [*warning, participants.flow(run), participants.outcome(run)],
        "Predictors": [f"Imaging in the data: {run.imaging}.", *predictors(run)],
        "Missing values": _imputation(run),
        "Models": _models(run),
        "Chosen settings": tuning(run),
        "Validation": [_design(run), _scoring(board)],
        "Statistical analysis": [_testing(board), _descriptive(run)],
        "Caveats": provenance.caveats(run),
        "Software": [_record(run)],
    }
    return "\n".join(plain(f"{title}. {' '.join(text)}") for title, text in parts.items() if text)


def _imputation(run: Run) -> list[str]:
    others = [provenance.label(run, n) for n, row in run.rows.items() if not is_built_in(row)]
    built_in = (
        "Methods that read visits one by one carried a patient's last value forward, and summaries "
        "of a history used the measured values alone. Any number still missing took the median, "
        "and a missing category set none of its indicators. Medians, scaling and categories came "
        "from each fold's training patients only."
    )
    unknown = (
        f"This is what the built-in methods do; the run does not record it for {listing(others)}."
    )
    return [built_in] * bool(run.rows) + [unknown] * bool(others)


def _design(run: Run) -> str:
    protocol = run.protocol
    if run.external:
        return (
            f"Each method's {protocol.folds * run.repeats} fold models, fitted on another cohort, "
            "were applied to every patient with their imputers and thresholds unchanged."
        )
    repeated = f", repeated {run.repeats} times" * (run.repeats > 1)
    split = f"stratified {protocol.folds}-fold cross-validation over patients"
    grouping = ""
    if unit := protocol.split_by:
        split = f"{protocol.folds}-fold cross-validation over {unit}s"
        grouping = (
            f" All patients of a {unit} were tested in the same fold, so each model was scored on "
            f"{unit}s that it had not seen; {unit}s were dealt to folds to balance the classes."
        )
    return (
        f"All methods shared one {split}{repeated} (seed {run.seed}).{grouping} We held out "
        f"{protocol.validation_share:.0%} of each training part for validation, and did not refit "
        "models on it."
    )


def _models(run: Run) -> list[str]:
    names = [provenance.label(run, method) for method in run.rows]
    scored = f"We scored {count(len(names), 'method')}: {listing(names)}."
    return [
        scored if names else "No method finished.",
        f"The preset was {provenance.preset_in_words(run)}.",
        *provenance.row_notes(run),
        *provenance.absences(run, provenance.MOST_ABSENT),
    ]


def _descriptive(run: Run) -> str:
    return (
        f"The calibration slope is the coefficient of a logistic regression of {run.focus}, "
        "against the rest, on the logit of its probability; the intercept was fitted with the "
        "slope fixed at 1. These, the decision curves and the scores by subgroup pool the test "
        "patients of all folds. Subgroup intervals are not adjusted for multiplicity, and groups "
        f"of fewer than {SMALLEST_GROUP} patients were pooled with others."
    )


def _scoring(board: Board) -> str:
    run, areas = board.run, "macro one-vs-rest means"
    if len(run.classes) == 2:
        areas = (
            f"those of class {run.classes[-1]}. Sensitivity and specificity are for "
            f"{run.classes[-1]}, called from probability 0.5"
        )
    whose = "the training cohort's" if run.external else "the"
    return (
        f"Scores are means and sample SDs over {'fold models' if run.external else 'test folds'}, "
        f"ranked by {METRIC_NAMES[board.metric]}. ROC-AUC and PR-AUC (average precision) are "
        f"{areas}. Sens@90Spe is the sensitivity for {run.focus} at the lowest threshold with at "
        f"least 90% specificity on {whose} validation patients."
    )


def _testing(board: Board) -> str:
    families = [name for name in (DECLARED, ABLATIONS) if len(board.primary_hypotheses(name))]
    parts = [
        "Differences were tested two-sided, and 95% intervals computed, by "
        f"{board.tests[0].description}. Within each family of comparisons and each metric, "
        f"p-values were adjusted by the max-t step-down, at level {ALPHA}.",
        equivalence_note(board),
        *(family_note(board, name) for name in families),
        *[timing(board)] * (DECLARED in families),
        *unequal_inputs(board),
    ]
    if board.primary.empty:
        return " ".join(parts) if families else "No method was compared with a reference."
    size = count(len(board.primary), "comparison")
    parts.append(f"Each method was compared with {references(board)}: a family of {size}.")
    text = " ".join([*parts, tuning_warning(board)]).strip()
    if len(sizes := board.primary["detectable_holm"].dropna()):
        text += (
            f" The median comparison had {POWER:.0%} power for a difference of "
            f"{sizes.median():.3f} in {METRIC_NAMES[board.metric]}, at Holm's strictest level."
        )
    return text


def _record(run: Run) -> str:
    versions = {"dementia-bench": ""} | run.versions
    software = listing([f"{name} {version}".strip() for name, version in versions.items()])
    return sentence(
        f"The analysis used {software}{f', on {run.hardware}' * bool(run.hardware)}"
    ) + (
        f" The data have the fingerprint {run.data_fingerprint}, and the folds "
        f"{run.fold_fingerprint}."
    )
