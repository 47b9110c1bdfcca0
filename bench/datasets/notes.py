"""What a reader dropped or changed."""

from collections import Counter
from collections.abc import Iterator


class Notes:
    """Lines that are safe to share: counts, never a patient or a path."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def say(self, what: str) -> None:
        self._counts[what] += 0

    def tally(self, what: str, count: int) -> None:
        if count:
            self._counts[what] += count

    def __iter__(self) -> Iterator[str]:
        return (f"{what}: {count:,}" if count else what for what, count in self._counts.items())
