"""What every table, figure and page must say about the run behind it."""

from collections import defaultdict
from typing import Any

from leaderboard.results import Row, Run
from leaderboard.text.labels import readable
from leaderboard.text.wording import count, listing, sentence
from protocols.protocol import BUILT_IN, load_protocol

SIMULATED = "SIMULATED data: these numbers say nothing about real patients."
CHANGED, IMPORTED, INACTIVE = "†", "‡", "§"
NOT_RUN = "was not run"
MOST_ABSENT = 3  # named in a paper's text; not_run.csv and the page have them all


def facts(run: Run) -> dict[str, str]:
    folds = count(run.protocol.folds, "fold model" if run.external else "fold")
    subset = f"{len(run.rows)} of the run's {len(run.rows) + len(run.hidden)} methods"
    return {
        "Data": run.source.name + (", external validation" if run.external else ""),
        "Patients": f"{patient_count(run):,} ({class_sizes(run)})",
        "Protocol": f"{protocol_name(run)}, {count(run.repeats, 'repeat')} of {folds}",
        "Preset": run.preset,
        "Imaging in the data": run.imaging,
        **({"Subset": subset} if run.hidden else {}),
    }


def protocol_name(run: Run) -> str:
    """The protocol's name, marked if it is an edited copy of a built-in one."""
    name, prose = run.protocol.name, dict[str, Any](description=True)
    if complete_cases(run):  # a caveat says so
        prose["conversion"] = {"censored"}
    changed = name in BUILT_IN and (
        run.protocol.model_dump(exclude=prose) != load_protocol(name).model_dump(exclude=prose)
    )
    return f"{name} (changed)" if changed else name


def complete_cases(run: Run) -> bool:
    return bool(run.protocol.conversion and run.protocol.conversion.censored == "drop")


def preset_in_words(run: Run) -> str:
    meaning = {"quick": "smaller networks and scans, fewer epochs", "paper": "full-size models"}
    return f"{run.preset} ({meaning[run.preset]})" if run.preset in meaning else run.preset


def patient_count(run: Run) -> int:
    return sum(run.class_counts) + run.censored


def class_sizes(run: Run) -> str:
    sizes = zip(run.classes, run.class_counts, strict=True)
    named = [f"{n:,} {'in class ' * (not name[:1].isalpha())}{name}" for name, n in sizes]
    return ", ".join(named + [f"{run.censored:,} censored"] * bool(run.censored))


def stamp(run: Run) -> str:
    """The facts in one line."""
    line = " ".join(sentence(f"{name}: {value}") for name, value in facts(run).items())
    return f"{SIMULATED} {line}" if run.simulated else line


def label(run: Run, method: str) -> str:
    """A row's readable label, with a mark for each thing that `row_notes` says about it."""
    return readable(run, method) + marks(run, method)


def marks(run: Run, method: str) -> str:
    row = run.rows.get(method)
    idle = INACTIVE * (method in run.inactive)
    return CHANGED * bool(row.overrides) + IMPORTED * row.imported + idle if row else ""


def fate(run: Run, name: str) -> str:
    """Why a row has no results in this report."""
    if name in run.hidden:
        return "is not in this subset"
    if name in run.failed:
        return "failed"
    return "was skipped" if name in run.skipped else NOT_RUN


def changes(row: Row) -> str:
    return ", ".join(f"{name}={value}" for name, value in row.overrides.items())


def row_notes(run: Run) -> list[str]:
    """Overrides, tuning budgets, imported rows and rows that ignored the censoring weights."""
    rows = [(readable(run, name), row) for name, row in run.rows.items()]
    changed = _by_text({name: changes(row) for name, row in rows})
    tuned = _by_text({name: count(row.trials, "trial") for name, row in rows if row.trials})
    notes = [f"{CHANGED} Changed for {names}: {what}." for what, names in changed.items()]
    notes += [f"Tuned with {budget} per fold: {names}." for budget, names in tuned.items()]
    if imported := [name for name, row in rows if row.imported]:
        notes.append(
            f"{IMPORTED} Imported: {listing(imported)}. Made elsewhere on the same folds; how they "
            "were trained could not be checked."
        )
    if idle := [
        f"the {part}, for {readable(run, n)}" for n, part in run.inactive.items() if n in run.rows
    ]:
        notes.append(
            f"{INACTIVE} Inactive mechanism: {'; '.join(idle)}. The trained model barely used it, "
            "so finding no difference says little about its worth."
        )
    if unweighted := [
        name for name, row in rows if row.facts.get("censoring_weights") == "ignored"
    ]:
        notes.append(
            f"Trained without the censoring weights, on patients with a known outcome, which tends "
            f"to overstate risk: {listing(unweighted)}. The scores are weighted all the same."
        )
    return notes


def absences(run: Run, limit: int | None = None) -> list[str]:
    """What failed or was skipped, and why. `limit` is the most names to list for one reason."""
    return [
        sentence(f"{word}: {names}: {reason}")
        for word, reasons in (("Failed", run.failed), ("Skipped", run.skipped))
        for reason, names in _by_text(
            {m: r or "no reason given" for m, r in reasons.items()}, limit
        ).items()
    ]


def caveats(run: Run) -> list[str]:
    """Warnings about the scores, from the protocol and the run."""
    notes = [*run.funnel.notes, *run.notes]
    if complete_cases(run):
        notes.append(
            "Complete cases only: patients whose follow-up ended before the horizon without the "
            "event are left out, which overstates the absolute risk."
        )
    if run.hidden:
        notes.append(
            f"This report is a subset, without {listing(run.hidden, 5)}. Its corrections count "
            "only the rows shown, so they hold only if these were chosen before the results."
        )
    if absent := [name for name, n in zip(run.classes, run.class_counts, strict=True) if not n]:
        notes.append(
            f"This cohort has no patient of class {listing(absent)}, so metrics that need every "
            "class are undefined. The per-class table shows what can be scored."
        )
    return [sentence(note) for note in notes]


def funnel(run: Run) -> str:
    read = run.funnel.steps[0].patients if run.funnel.steps else patient_count(run)
    return f"The protocol included {patient_count(run):,} of the {count(read, 'patient')} read."


def notes(run: Run, limit: int | None = None) -> list[str]:
    return [*row_notes(run), *absences(run, limit), funnel(run), *caveats(run)]


def columns(run: Run) -> dict[str, object]:
    """The facts as the last columns of a CSV file."""
    return {
        "subset": bool(run.hidden),
        "data": run.source.name,
        "simulated": run.simulated,
        "external": run.external,
        "protocol": protocol_name(run),
        "preset": run.preset,
        "imaging": run.imaging,
    }


def _by_text(texts: dict[str, str], limit: int | None = None) -> dict[str, str]:
    methods = defaultdict(list)
    for method, text in texts.items():
        if text:
            methods[text].append(method)
    return {text: listing(names, limit) for text, names in methods.items()}
