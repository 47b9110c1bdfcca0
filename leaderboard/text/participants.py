"""Who was included, and what was predicted, in prose."""

import re
from itertools import pairwise

from leaderboard.results import Run
from leaderboard.text.provenance import class_sizes, patient_count, protocol_name
from leaderboard.text.wording import count, listing

# A step of the funnel names who stays. These say who left.
_REASONS = {
    r"(.+) at baseline": r"not \1 at baseline",
    r"No (.+) up to month (.+)": r"already with \1 by month \2",
    r"Followed past month (.+)": r"not followed past month \1",
    r"Outcome at month (\S+) known.*": r"without a known outcome at month \1",
    r"Visits up to month (.+)": r"without a visit up to month \1",
    r"On the visit grid": "without a visit on the protocol's grid",
    r"Up to the last diagnosed visit": "without a diagnosis",
    r"With at least one MRI": "without an MRI",
    r"With a diagnosis or measurement": "without any diagnosis or measurement",
    r"With (.+)": r"lacking one of the required inputs (\1)",
    r"MRI and PET at months (.+)": r"lacking MRI or PET at one of months \1",
    r"Sampled by class": "left out by random sampling within classes",
}


def flow(run: Run) -> str:
    steps = run.funnel.steps
    kept = f"{count(patient_count(run), 'patient')} ({class_sizes(run)})"
    losses = [
        f"{before.patients - step.patients:,} {_reason(step.label)}"
        for before, step in pairwise(steps)
        if step.patients < before.patients
    ]
    protocol = f"the protocol {protocol_name(run)}"
    if not losses:
        return f"We analysed all {kept} of {run.source.name}, under {protocol}."
    return (
        f"Of the {steps[0].patients:,} patients in {run.source.name}, {protocol} excluded "
        f"{listing(losses)}. We analysed the remaining {kept}."
    )


def outcome(run: Run) -> str:
    if not (rule := run.protocol.conversion):
        limit = f" up to month {grid[-1]:g}" if (grid := run.protocol.grid) else ""
        return (
            f"The outcome was the diagnosis at each patient's last diagnosed visit{limit}, and the "
            "inputs included that visit."
        )
    task = (
        f"The task was to predict {rule.event} by month {rule.horizon:g} in patients with "
        f"{rule.baseline} at baseline, from visits up to month {rule.landmark:g}."
    )
    censoring = (
        " Conversion was dated to the first visit with the diagnosis. Other patients were censored "
        f"at their last visit without it, {run.censored:,} of them before the horizon; death "
        "counted as censoring. Classifiers were trained on the patients of known outcome, with "
        "inverse-probability-of-censoring weights from a Kaplan-Meier estimate that left out the "
        "test patients, and survival models on everyone's follow-up. Test metrics were weighted by "
        "the same estimate over the whole cohort, or within a subgroup, so ROC-AUC is the "
        "cumulative/dynamic AUC at the horizon, where Uno's C was truncated too. This assumes that "
        "censoring is independent of the outcome and predictors."
    )
    return task + censoring * (rule.censored == "weight")


def _reason(step: str) -> str:
    found = (m.expand(said) for rule, said in _REASONS.items() if (m := re.fullmatch(rule, step)))
    return next(found, f'at the step "{step}"')
