"""The comparisons that a user declares, and whether each came before its results."""

from collections.abc import Collection, Sequence

from bench.store.records import RunRecord
from leaderboard.results import TUNED, Hypothesis
from protocols.errors import InputError


def declare(
    run: RunRecord,
    pairs: Sequence[tuple[str, str]],
    margin: float | None,
    seen: Collection[str],
    tuned: Collection[str] = (),
) -> None:
    """Add comparisons to those that the folder has, none of which is ever withdrawn.

    Args:
        run: The folder's record, with its rows.
        pairs: Each a row, and the row that it is compared with.
        margin: The largest difference that counts as none; None keeps the folder's.
        seen: The rows that have had results.
        tuned: The tuned rows of this command. Two rows that it tunes are compared as tuned.
    """
    if margin is not None and not 0 < margin < 1:
        raise InputError(f"--margin must lie between 0 and 1, not {margin}.")
    run.margin = margin or run.margin
    declared = {frozenset((h.method, h.reference)): h for h in run.hypotheses}
    for pair in pairs:
        for name in pair:
            if name not in (*run.rows, *run.failed):
                why = f" ({run.skipped[name]})" if name in run.skipped else ""
                raise InputError(
                    f"--compare {','.join(pair)}: {name} is not in this run{why}. "
                    f"It has {', '.join(run.rows)}."
                )
        suffix = TUNED if all(name + TUNED in tuned for name in pair) else ""
        method, reference = names = [name + suffix for name in pair]
        earlier = declared.get(frozenset(names))
        in_advance = earlier.in_advance if earlier else not set(names) & set(seen)
        declared[frozenset(names)] = Hypothesis(
            method=method, reference=reference, in_advance=in_advance
        )
    run.hypotheses = list(declared.values())


def mark_changed(run: RunRecord, changed: Collection[str]) -> None:
    """A row that is changed after its results were seen is no longer tested as declared."""
    for hypothesis in run.hypotheses:
        hypothesis.in_advance &= not {hypothesis.method, hypothesis.reference} & set(changed)
