"""Progress and messages, on whatever the output is connected to."""

import io
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from rich.console import Console

LOG_SECONDS = 60


def tolerate_any_encoding() -> None:
    """Replace the characters that the terminal lacks, such as ± in ASCII."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


class Terminal(Console):
    """Prints text as it is, and never stops the work."""

    def __init__(self, quiet: bool = False) -> None:
        tolerate_any_encoding()
        super().__init__(
            quiet=quiet,
            markup=False,
            highlight=False,
            emoji=False,
            soft_wrap=True,
            force_jupyter=False,
        )

    def on_broken_pipe(self) -> None:
        """The reader, such as `head`, has seen enough. The run goes on in silence."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def progress_bar(
    console: Console, title: str, jobs: int, work: float
) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with each finished job's part of the total `work`."""
    from rich import progress

    with progress.Progress(
        progress.TextColumn(title),
        progress.BarColumn(),
        progress.TextColumn(f"{{task.fields[done]}}/{jobs}"),
        progress.TimeElapsedColumn(),
        progress.TextColumn("left:"),
        progress.TimeRemainingColumn(),
        console=console,
        refresh_per_second=2,
        speed_estimate_period=float("inf"),  # jobs take from a second to hours
    ) as bar:
        task, done, logged = bar.add_task(title, total=work, done=0), count(1), time.monotonic()

        def advance(part: float) -> None:
            nonlocal logged
            bar.update(task, advance=part, done=next(done))
            # A log file or a notebook cannot redraw the bar, so it gets a line now and then.
            if not console.is_interactive and time.monotonic() - logged > LOG_SECONDS:
                console.print(bar.get_renderable())
                logged = time.monotonic()

        yield advance
