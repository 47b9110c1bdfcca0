"""The tables that a description names: one of visits, and those that are joined to it."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.datasets.assemble import MARKER
from bench.datasets.generic.description import Description, Join
from bench.datasets.generic.wide import find_waves, to_long
from bench.datasets.named import Named
from bench.datasets.tables.bids import PARTICIPANT, load_sessions
from bench.datasets.tables.load import load_table
from bench.datasets.tables.table import TextTable


@dataclass(frozen=True)
class DescribedTables:
    """`ignored` names their columns that the description does not use."""

    visits: TextTable
    joined: list[tuple[Join, TextTable]]
    ignored: list[str]


def load_described(
    description: Description, folder: Path, named: Named, data: Path | pd.DataFrame | None = None
) -> DescribedTables:
    """Paths start at `folder`. `data` stands in for the description's `table`."""
    source = folder / description.table if data is None else data
    further = [*named.names, *(name.partition(".")[2] for name in named.names if "." in name)]
    names = (*description.columns, *named.names)
    if isinstance(source, Path) and source.is_dir():
        visits = load_sessions(source, names)
        people = load_table(source / "participants.tsv", (PARTICIPANT, *names))
        ignored = [*visits.other_than(names), *people.other_than((PARTICIPANT, *names))]
    else:
        visits = people = load_table(source, names)
        waves = find_waves(visits, description, [n for n in names if n != description.patient])
        columns = [*names, *(column for wave in waves.values() for column in wave.values())]
        ignored = visits.other_than(columns)
        if waves:
            people = load_table(source, columns)
            people.require(description.patient)
            visits = to_long(people, description, waves)

    # What participants.tsv or a wide table holds once a person is joined by patient.
    once = [name for name in description.own_columns if people.has(name) and not visits.has(name)]
    by_patient = Join.model_construct(table=people.name, columns=tuple(once))
    needed = once or any(people.has(name) and not visits.has(name) for name in named.names)
    joined = [(by_patient, people)] if needed else []
    for join in description.join:
        columns = [
            join.patient or description.patient,
            *join.names,
            *join.columns,
            MARKER,
            *further,
        ]
        table = load_table(folder / join.table, columns)
        joined.append((join, table))
        ignored += table.other_than(columns)
    return DescribedTables(visits, joined, ignored)
