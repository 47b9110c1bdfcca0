"""The error for bad input."""

from collections.abc import Sequence


class InputError(ValueError):
    """Something the user can put right. The message names the cause and the remedy."""


def some_of(names: Sequence[str], most: int = 5) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
