"""What a reader dropped or changed."""


class Notes(list[str]):
    """Lines that are safe to share: counts, never a patient or a path."""

    def tally(self, what: str, count: int) -> None:
        if count:
            self.append(f"{what}: {count:,}")
