"""Further columns of a described cohort, from whichever of its tables holds them."""

from dataclasses import replace
from pathlib import Path

from bench.datasets.assemble import ATTRIBUTES
from bench.datasets.barred import FUTURE, GROUP, IDENTITY, LABEL, barred, refuse_barred
from bench.datasets.generic.description import Description, Join
from bench.datasets.generic.sources import DescribedTables
from bench.datasets.named import Named, holds_text, not_found
from bench.datasets.tables.sheets import key
from bench.datasets.tables.table import TextTable
from protocols.errors import InputError


def with_named(
    description: Description, tables: DescribedTables, named: Named, kind: str
) -> tuple[Description, DescribedTables]:
    """The description and its tables, as if it had declared the named columns too."""
    sources: list[tuple[Join | None, TextTable]] = [(None, tables.visits), *tables.joined]
    scales, static, text = list[str](), list[str](), list[str]()
    for name in named.names:
        _refuse_unfit(name, description, kind)
        position, column = _locate(name, sources, tables.ignored)
        _refuse_unfit(column, description, kind)
        join, table = sources[position]
        if column != name:
            table = table.assign(**{name: table.column(column)})
        text += [name] * holds_text(table, name)
        patient = table.text((join and join.patient) or description.patient)
        varies = table.text(name).groupby(patient).nunique().max() > 1
        per_visit = name in named.scales or (varies and name not in named.static)
        (scales if per_visit and name not in text else static).append(name)
        sources[position] = (
            join and join.model_copy(update={"columns": (*join.columns, name)}),
            table,
        )
    changes = {
        "scales": (*description.scales, *scales),
        "static": (*description.static, *static),
        "categorical": (*description.categorical, *text),
    }
    joined = [(join, table) for join, table in sources if join]
    return description.model_copy(update=changes), replace(
        tables, visits=sources[0][1], joined=joined
    )


def _refuse_unfit(column: str, description: Description, kind: str) -> None:
    keys = [name for keys in (description.keys, *description.join) for name in keys.names]
    reasons = dict.fromkeys([*keys, *description.paths.values()], IDENTITY)
    if description.scheduled:
        reasons[description.scheduled.column] = IDENTITY
    for field, name in description.attributes.items():
        reasons[name] = FUTURE if ATTRIBUTES[field] == "death" else GROUP
    for name, reason in (reasons | {description.diagnosis.column: LABEL}).items():
        if key(name) == key(column):
            raise barred(column, reason)
    refuse_barred(column, kind)


def _locate(
    name: str, sources: list[tuple[Join | None, TextTable]], others: list[str]
) -> tuple[int, str]:
    """The position of the table that holds `COLUMN` or `TABLE.COLUMN`, and the column."""
    if sources[0][1].has(name):
        return 0, name
    titles = [Path(join.table).stem if join else "" for join, _ in sources]
    title, _, column = name.partition(".")
    holders = [i for i, (_, table) in enumerate(sources) if table.has(name)]
    if len(holders) > 1:
        choices = " or ".join(f"{titles[i]}.{name}" for i in holders)
        raise InputError(f"{name} stands in {len(holders)} tables. Name it as {choices}.")
    if holders:
        return holders[0], name
    for position, (join, table) in enumerate(sources):
        if join and key(titles[position]) == key(title) and table.has(column):
            return position, column
    read = [column for _, table in sources for column in table.header]
    raise not_found(
        name, sources[0][1].name + " or a table joined to it" * (len(sources) > 1), [*read, *others]
    )
