"""Progress and messages, on whatever the output is connected to."""

import io
import os
import sys

from rich.console import Console


def tolerate_any_encoding() -> None:
    """Replace the characters that the terminal lacks, such as ± in ASCII."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


class Terminal(Console):
    """Prints text as it is, and never stops the work."""

    def __init__(self, quiet: bool = False) -> None:
        tolerate_any_encoding()
        super().__init__(quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def on_broken_pipe(self) -> None:
        """The reader, such as `head`, has seen enough. The run goes on in silence."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
