"""The inputs that each row read, in words."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from leaderboard.results import Run
from leaderboard.text.provenance import label
from leaderboard.text.wording import listing
from protocols.reads import Reads

NOT_RECORDED = "not recorded"
_TIMES = "visit times"
_MOST_IN_BRIEF, _MOST_NAMED = 4, 20


def in_brief(run: Run, name: str) -> str:
    """For a table. A kind of input stands for all its columns that any of the rows read."""
    if (reads := run.rows[name].inputs) is None:
        return NOT_RECORDED
    everyone = [row.inputs for row in run.rows.values() if row.inputs]

    def kind(field: str, word: str) -> str:
        own = getattr(reads, field)
        lacking = [n for n in _union(getattr(other, field) for other in everyone) if n not in own]
        if not own or not lacking:
            return word * bool(own)
        if len(own) <= len(lacking):
            return f"{word} (only {listing(own, _MOST_IN_BRIEF)})"
        return f"{word} (without {listing(lacking, _MOST_IN_BRIEF)})"

    streams = ", ".join(map(str.upper, reads.streams))
    # Which stream a measure belongs to is not recorded, so only rows with the same ones compare.
    scales, static = kind("scales", "scales"), kind("static", "static")
    everyone = [other for other in everyone if other.streams == reads.streams]
    imaging = kind("measures", streams) or streams
    parts = [scales, static, imaging, "times" * reads.schedule, "blanks" * bool(reads.blanks)]
    return ", ".join(filter(None, parts)) or "none"


def in_full(reads: Reads | None, limit: int | None = _MOST_NAMED) -> str:
    if reads is None:
        return NOT_RECORDED

    def names(columns: Iterable[str]) -> str:
        return listing(list(columns), limit)

    measures = f" ({names(reads.measures)})" * bool(reads.measures)
    parts = [
        reads.scales and f"the scales {names(reads.scales)}",
        reads.static and f"the static columns {names(reads.static)}",
        reads.streams and names(map(str.upper, reads.streams)) + measures,
        reads.schedule and f"the {_TIMES}",
        reads.blanks and f"whether {names(_upper_streams(reads.blanks))} were missing",
    ]
    return "; ".join(part for part in parts if isinstance(part, str)) or "no input"


def predictors(run: Run) -> list[str]:
    """A sentence for each set of rows that read the same."""
    readers = defaultdict(list)
    for name, row in run.rows.items():
        readers[row.inputs].append(label(run, name))
    if list(readers) == [None]:
        return [f"The methods' inputs were {NOT_RECORDED}."]
    return [
        f"{listing(names)} read {in_full(reads)}."
        if reads
        else f"The inputs of {listing(names)} were {NOT_RECORDED}."
        for reads, names in readers.items()
    ] + ["These are the inputs in training, of which this cohort may lack some."] * run.external


def inequality(run: Run, pair: tuple[str, str]) -> str:
    """A sentence, unless the two rows are known to have read the same inputs."""
    if not set(pair) <= set(run.rows):
        return ""
    first, second = (run.rows[name].inputs for name in pair)
    names = [label(run, name) for name in pair]
    if first is None or second is None:
        unknown = [name for name, reads in zip(names, (first, second), strict=True) if not reads]
        return f"The inputs of {listing(unknown)} were {NOT_RECORDED}, and may differ."
    extras = _only_in(first, second), _only_in(second, first)
    said = [
        f"only {name} reads {listing(own, 8)}"
        for name, own in zip(names, extras, strict=True)
        if own
    ]
    return f"The inputs are unequal: {'; '.join(said)}." if said else ""


def _only_in(reads: Reads, other: Reads) -> list[str]:
    def values(one: Reads) -> list[str]:
        streams = _upper_streams(one.streams)
        return [*one.scales, *one.static, *streams, *one.measures, *[_TIMES] * one.schedule]

    theirs = values(other)
    extra = [name for name in values(reads) if name not in theirs]
    if not other.streams:  # the streams' names say it all
        extra = [name for name in extra if name not in reads.measures]
    seen = [*theirs, *_upper_streams(other.blanks)]
    blanks = [name for name in _upper_streams(reads.blanks) if name not in seen]
    return extra + [f"the blanks of {name}" for name in blanks]


def _upper_streams(names: Iterable[str]) -> list[str]:
    return [name.upper() if name in ("mri", "pet") else name for name in names]


def _union(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(lists)))
