"""What `bench data check` prints."""

import numpy as np
from rich.table import Column, Table

from bench.datasets.dataset import Dataset
from leaderboard.text.escape import plain
from protocols.cohort import Cohort
from protocols.errors import InputError, some_of
from protocols.protocol import Protocol, load_protocol
from protocols.streams import Columns, Measures
from protocols.task import Task


def suited_protocol(cohort: Cohort) -> Protocol:
    own = {"adni": "adni5fold", "paquid": "paquid5fold"}
    return load_protocol(own.get(cohort.source.kind, "staging5fold"))


def describe_cohort(cohort: Cohort) -> list[str]:
    patients = cohort.patients
    inputs = {"Scales": patients.scales.names, "Static": patients.static.names}
    for name, stream in patients.streams.items():
        inputs[name.upper()] = stream.names if isinstance(stream, Measures) else ("volumes",)
    lines = [
        f"{cohort.source.name}: {len(patients):,} patients, {len(patients.months):,} visits, "
        f"up to month {patients.months.max():.0f}",
        *(f"{kind}: {', '.join(names) or 'none'}" for kind, names in inputs.items()),
        *[f"Added by the study: {', '.join(cohort.added)}"] * bool(cohort.added),
        *(_describe_attribute(name, values) for name, values in cohort.attributes.items()),
        *(f"- {note}" for note in cohort.source.notes),
    ]
    return [*map(plain, lines)]


def _describe_attribute(name: str, values: np.ndarray) -> str:
    if name == "death":
        return f"Deaths: {(~np.isnan(values)).sum():,}"
    unknown = f"; unknown for {(values == '').sum():,} patients" * bool((values == "").any())
    return f"{name.capitalize()}s: {len({*values} - {''}):,}{unknown}"


def inputs_table(cohort: Cohort) -> Table:
    """Each input's range, median and share of blanks: of patients if static, else of visits."""
    patients = cohort.patients
    numbers = (Column(name, justify="right") for name in ("Median", "Blank"))
    texts = (Column(name, overflow="fold") for name in ("Input", "Range or categories"))
    table = Table(*texts, *numbers, box=None, pad_edge=False)
    measures = [s for s in patients.streams.values() if isinstance(s, Measures)]
    for columns in (
        patients.scales,
        patients.static,
        *(Columns(m.names, m.values) for m in measures),
    ):
        for name, values in zip(columns.names, columns.values.T, strict=True):
            known, span, median = values[~np.isnan(values)], "", ""
            if name in columns.levels:
                span = some_of([columns.levels[name][int(level)] for level in np.unique(known)], 8)
            elif len(known):
                low, median, high = (f"{value:,.7g}" for value in np.quantile(known, (0, 0.5, 1)))
                span = f"{low} to {high}"
            table.add_row(plain(name), plain(span), median, f"{np.isnan(values).mean():.1%}")
    return table


def describe_ignored(dataset: Dataset) -> str:
    return plain(f"Ignored columns: {some_of(dataset.ignored, 100) or 'none'}")


def funnel_table(task: Task) -> Table:
    """The patients, visits and scans left after each step of the protocol."""
    counts = (Column(name, justify="right") for name in ("Patients", "Visits", "MRI", "PET"))
    table = Table(f"Protocol {plain(task.protocol.name)}", *counts, box=None, pad_edge=False)
    for s in task.funnel.steps:
        table.add_row(plain(s.label), *(f"{n:,}" for n in (s.patients, s.visits, s.mri, s.pet)))
    return table


def describe_task(task: Task) -> list[str]:
    """The classes, and whether a run would accept them."""
    data, steps = task.data, task.funnel.steps
    sizes = data.class_counts
    classes = (f"{name} (n = {size:,})" for name, size in zip(data.classes, sizes, strict=True))
    lines = [f"Classes: {', '.join(classes)}"]
    if censored := len(data) - sizes.sum():
        lines.append(f"Censored before the horizon: {censored:,}")
    if (last := steps[-1]).mri:
        lines.append(
            f"Visits with / without MRI: {last.mri:,} / {last.visits - last.mri:,} "
            f"({last.mri / last.visits:.0%} with)"
        )
    lines += [f"- {note}" for note in task.funnel.notes]
    try:
        task.folds(0, 1)
    except InputError as error:
        lines.append(f"A run would be refused. {error}")
    return [*map(plain, lines)]
