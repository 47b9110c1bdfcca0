"""Which of a cohort's columns a protocol uses."""

from dataclasses import replace

from protocols.cohort import Cohort
from protocols.errors import InputError, some_of
from protocols.funnel import Funnel
from protocols.protocol import BUILT_IN, Protocol, load_protocol

_REMEDY = "Use staging5fold or a protocol file of your own; `bench protocols` lists all."


def is_selection(protocol: Protocol, kind: str) -> bool:
    """Whether the protocol's list of `scales` or of `static` columns is the user's own."""
    built_in = [getattr(load_protocol(name), kind) for name in BUILT_IN]
    return getattr(protocol, kind) not in (None, *built_in)


def protocol_columns(cohort: Cohort, protocol: Protocol, funnel: Funnel) -> Cohort:
    """The cohort with the protocol's columns first.

    A built-in protocol lists what it needs, and uses every other column too. A list of the user's
    own is a selection, to which only a study's columns are added.
    """
    if protocol.classes and protocol.classes != cohort.classes:
        raise InputError(
            f"Protocol {protocol.name} needs the classes {', '.join(protocol.classes)}, but "
            f"{cohort.source.name} has {', '.join(cohort.classes)}. {_REMEDY}"
        )
    tables = {}
    for kind in ("scales", "static"):
        table, listed = getattr(cohort.patients, kind), getattr(protocol, kind)
        if listed is None:
            continue
        if missing := [name for name in listed if name not in table.names]:
            raise InputError(
                f"Protocol {protocol.name} needs the columns {', '.join(missing)}, which "
                f"{cohort.source.name} lacks. {_REMEDY}"
            )
        others = [name for name in table.names if name not in listed]
        if is_selection(protocol, kind):
            if left_out := [name for name in others if name not in cohort.added]:
                funnel.notes.append(f"The protocol's `{kind}` leave out {some_of(left_out, 20)}.")
            others = [name for name in others if name in cohort.added]
        tables[kind] = table.select([*listed, *others])
    return replace(cohort, patients=replace(cohort.patients, **tables))
