"""A methods paragraph, filled in from run.json."""

from leaderboard.board import ABLATIONS, DECLARED, Board
from leaderboard.results import Run
from leaderboard.statistics.paired import ALPHA, POWER
from leaderboard.text import provenance
from leaderboard.text.findings import equivalence_note, references, tuning_warning
from leaderboard.text.hypotheses import family_note, timing
from leaderboard.text.wording import METRIC_NAMES, count, listing, sentence


def methods_paragraph(board: Board) -> str:
    run = board.run
    parts = [_cohort(run), _design(run), _methods(run), _scoring(board), _testing(board)]
    warning = [provenance.SIMULATED] * run.simulated
    return " ".join([*warning, *parts, *provenance.caveats(run), _record(run)])


def _cohort(run: Run) -> str:
    read = f" of the {run.funnel.steps[0].patients:,} read" if run.funnel.steps else ""
    if rule := run.protocol.conversion:
        task = (
            f"The task was to predict {rule.event} by month {rule.horizon:g} in patients with "
            f"{rule.baseline} at baseline, from visits up to month {rule.landmark:g}"
        )
    else:
        limit = f" up to month {grid[-1]:g}" if (grid := run.protocol.grid) else ""
        task = (
            f"Each patient was labelled with the diagnosis at the last diagnosed visit{limit}, "
            "and the inputs included that visit"
        )
    return (
        f"Data: {run.source.name}. In dementia-bench, protocol {provenance.protocol_name(run)} "
        f"kept {count(sum(run.class_counts), 'patient')}{read}: {provenance.class_sizes(run)}. "
        f"{provenance.funnel(run)} {task}. " + sentence(f"Imaging input: {run.imaging}")
    )


def _design(run: Run) -> str:
    protocol = run.protocol
    if run.external:
        return (
            f"Each method's {protocol.folds * run.repeats} fold models, fitted on another cohort, "
            "were applied to every patient with their imputers and thresholds unchanged."
        )
    repeated = f", repeated {run.repeats} times" * (run.repeats > 1)
    return (
        f"All methods shared one stratified {protocol.folds}-fold cross-validation over patients"
        f"{repeated} (seed {run.seed}). {protocol.validation_share:.0%} of each training part was "
        "held out for validation, and models were not refitted on it."
    )


def _methods(run: Run) -> str:
    names = [provenance.label(run, method) for method in run.rows]
    ran = f"We scored {count(len(names), 'method')} ({listing(names)}); " if names else ""
    lead = f"{ran or 'No method finished; '}the preset was {run.preset}."
    notes = provenance.row_notes(run)
    if any(row.trials for row in run.rows.values()):
        notes.append(
            f"Tuning maximised {METRIC_NAMES[run.protocol.primary_metric]} within each fold's "
            "training and validation patients."
        )
    return " ".join([lead, *notes, *provenance.absences(run)])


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
    software = listing([f"{name} {version}" for name, version in run.versions.items()])
    record = {
        "Software": software,
        "Hardware": run.hardware,
        "Fingerprints": f"data {run.data_fingerprint}, folds {run.fold_fingerprint}",
    }
    return " ".join(sentence(f"{name}: {value}") for name, value in record.items() if value)
