"""For each topic of TRIPOD+AI, where a run answers it and what is left to the authors."""

from leaderboard.analyses.groups import TRAITS
from leaderboard.board import Board
from leaderboard.results import Results
from leaderboard.text.findings import headline
from leaderboard.text.provenance import patient_count, protocol_name
from leaderboard.text.wording import count, listing

Topic = tuple[str, str, str]  # its name, where the run answers it, and what the authors add


def checklist(results: Results, board: Board) -> dict[str, list[Topic]]:
    """By part of the paper. The run's answer is empty where it has none."""
    return {
        "Title, abstract and introduction": _opening(board),
        "Methods": _methods(results),
        "Open science and involvement": _open_science(),
        "Results": _results(results, board),
        "Discussion": [
            (
                "Interpretation",
                "",
                "Relate the results to the aims, to earlier work and to fairness.",
            ),
            ("Limitations", "", "Discuss bias, sample size and any caveats in methods.md."),
            ("Use in care", "", "Say who would use it, how, and what happens to poor inputs."),
        ],
    }


def _opening(board: Board) -> list[Topic]:
    run = board.run
    kind = "an external validation" if run.external else "development, with internal validation"
    aims = "The declared comparisons: declared.tex." * bool(run.hypotheses)
    return [
        ("Title", f"This run is {kind}.", "Name the study type, the population and the outcome."),
        ("Abstract", headline(board), "Write it."),
        ("Background", "", "Give the care setting, the intended users and known inequalities."),
        ("Objectives", aims, "State the aims."),
    ]


def _methods(results: Results) -> list[Topic]:
    run, rows = results.run, results.run.rows
    unknown = [name for name, row in rows.items() if row.inputs is None]
    traits = [title for name, title in TRAITS.items() if name in results.patients]
    protocol = run.protocol
    sampled = protocol.balance or protocol.max_per_class
    return [
        ("Data source", f"{run.source.name}.", "Give its design, its dates, and why it suits."),
        (
            "Participants",
            f"The rules of {protocol_name(run)}: methods.md, Participants and outcome.",
            "Give the setting, the centres, the cohort's own criteria and any treatments.",
        ),
        (
            "Data preparation",
            "The page's Methods lists what the reader changed." * bool(run.source.notes),
            "Describe any cleaning and scan processing before the run.",
        ),
        (
            "Outcome",
            "methods.md, Participants and outcome.",
            "Say who made the diagnoses, by which criteria, and whether they saw the predictors.",
        ),
        (
            "Predictors",
            "methods.md, Predictors." * (len(unknown) < len(rows)),
            "Say how and when each was measured, and why it was chosen."
            + f" Name those of {listing(unknown, 5)}, which were not recorded." * bool(unknown),
        ),
        (
            "Sample size",
            f"{count(patient_count(run), 'patient')}. Power: methods.md, Statistical analysis.",
            "Say how the size came about, and why it is enough.",
        ),
        ("Missing data", "methods.md, Missing values. Amounts: cohort.tex.", "Give the reasons."),
        (
            "Model building",
            "methods.md, Models and Validation. Each row's settings are on the page."
            + " Search spaces: choices.csv." * bool(run.spaces),
            "Describe any model of your own, and say why these were chosen.",
        ),
        (
            "Performance measures",
            "methods.md, Validation and Statistical analysis.",
            "Say why the ranking metric suits the intended use.",
        ),
        (
            "Differences between centres",
            "The site rows of subgroups.csv." * ("Site" in traits),
            "Say how centres differ, if there are several.",
        ),
        (
            "Class imbalance",
            f"The protocol {'sampled patients by class' if sampled else 'kept the class shares'}.",
            "Say so if a method reweights classes.",
        ),
        (
            "Fairness",
            f"Scores by {listing(traits)}: subgroups.csv." * bool(traits),
            "Say whether anything was done about unequal performance.",
        ),
        (
            "Model output",
            "A probability for each class. Thresholds: methods.md, Validation, and scores.csv.",
            "Justify the threshold for the intended use.",
        ),
        (
            "Training and evaluation data",
            "cohort.tex, here and in the training run." if run.external else "Folds of one cohort.",
            "Describe how the two cohorts differ." * run.external,
        ),
        ("Ethics", "", "Name the approving body, and say how consent was given."),
    ]


def _open_science() -> list[Topic]:
    return [
        ("Funding and conflicts", "", "Declare them."),
        ("Protocol and registration", "", "Say where they are, or that there are none."),
        ("Data sharing", "", "Say how the data can be had. Do not share the run folder."),
        ("Code sharing", "Versions: methods.md, Software.", "Share your study and method files."),
        ("Patients and the public", "", "Say how they were involved, or that they were not."),
    ]


def _results(results: Results, board: Board) -> list[Topic]:
    stored, scored = not results.characteristics.empty, bool(board.ranking)
    scores = (
        "leaderboard.tex, all_metrics.tex, calibration.tex and subgroups.tex; the curves and the "
        "decision curves, where a class can be scored."
    )
    return [
        ("Participant flow", "funnel.csv, and methods.md, Participants and outcome.", ""),
        (
            "Participant characteristics",
            "cohort.tex." * (stored or scored),
            "Add the inputs and the excluded, which this folder lacks." * (not stored),
        ),
        ("Numbers analysed", "methods.md, Participants and outcome and Validation.", ""),
        (
            "The model itself",
            "The training run's units/ holds a model for each fold, for bench predict.",
            "There is no single final model. Say which others can use, and on what terms.",
        ),
        ("Performance", scores * scored, ""),
        ("Model updating", "No model was updated or recalibrated after its fit.", ""),
    ]
