"""The `bench` command. Exit status: 0 done, 1 something failed, 2 bad input, 130 Ctrl-C."""

import atexit
import errno
import gc
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from bench.cli import catalogue, data, preprocess, results, run, ui
from bench.terminal import tolerate_any_encoding
from protocols.atomic import DISK_FULL
from protocols.errors import InputError

app = typer.Typer(
    help="Is a new dementia model really better? For research, not for diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, patients' rows included
    rich_markup_mode=None,
)
app.command("run", help="Train methods on shared folds and write the leaderboard.")(run.run)
app.command("tune", help="Like run, and add a tuned row for each method.")(run.run)
app.command("report")(results.report)
app.command("compare")(results.compare)
app.command("predict")(results.predict)
app.command("import")(results.import_predictions)
app.command("ui")(ui.ui)
app.command("methods")(catalogue.methods)
app.command("protocols")(catalogue.protocols)
app.command("check-method")(catalogue.check_method)
app.command("preprocess")(preprocess.preprocess)
app.add_typer(data.app, name="data")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("dementia-bench"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version)] = False,
) -> None:
    pass


def main() -> None:
    tolerate_any_encoding()
    # Imports and figures make millions of objects, which Python would search for cycles again and
    # again, and once more on leaving.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="bench")
    except SystemExit as stop:
        if stop.code == 130:
            print("Interrupted. Finished work is kept; the same command resumes.", file=sys.stderr)
        raise
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            print(f"Error: cannot use {error.filename}: {error.strerror}.", file=sys.stderr)
            sys.exit(2)
        if error.errno not in DISK_FULL:
            raise
        sys.exit("The disk is full. Finished work is kept: free some space and run this again.")
