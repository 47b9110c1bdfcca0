"""What can be run: `bench methods`, `bench protocols` and `bench check-method`."""

from collections.abc import Iterable
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table

from methods import registry
from methods.contract import Method, Range


def methods(
    names: Annotated[str | None, typer.Argument(help="Show these methods' settings.")] = None,
) -> None:
    """List the methods, with what each needs."""
    if names is None:
        found = [entry.method for entry in registry.registered().values()]
        rows = [(m.name, m.group, _needs(m), m.describe()) for m in found]
        _print_table(("method", "group", "needs", "what it is"), rows)
        return
    for entry in registry.select(names.split(",")):
        print(f"{entry.method.name}: {entry.method.describe()} {entry.method.citation}")
        _print_table(("setting", "paper", "quick", "tuned over"), _settings(entry.method))
        print()


def protocols() -> None:
    """List the built-in protocols, with what each needs."""
    from protocols.protocol import BUILT_IN, load_protocol

    scans = {"one-mri": "an MRI, if the data has any", "mri-and-pet-on-grid": "MRI and PET"}
    for protocol in map(load_protocol, BUILT_IN):
        needs = [f"diagnoses {'/'.join(protocol.classes)}" if protocol.classes else "diagnoses"]
        needs += ["ADNI's scales and static columns"] if protocol.scales else []
        needs += [scans[protocol.scans]] if protocol.scans in scans else []
        print(f"{protocol.name}\n  {protocol.description}\n  Needs: {'; '.join(needs)}.")


def check_method(
    method: Annotated[str, typer.Argument(help="file.py:Class, or a method's name.")],
) -> None:
    """Run the conformance suite on a method."""
    from bench import api

    checks = api.check_method(method)
    rows = [
        ("ok" if check.passed else "FAILED", check.method, check.check, check.message)
        for check in checks.itertuples()
    ]
    _print_table(("result", "method", "check", ""), rows)
    raise typer.Exit(0 if checks["passed"].all() else 1)


def _settings(method: type[Method]) -> Iterable[tuple[str, ...]]:
    for name, value in method.defaults.items():
        space = method.space.get(name, ())
        if isinstance(space, Range):
            tuned = f"{space.low:g} to {space.high:g}{', log' if space.log else ''}"
        else:
            tuned = ", ".join(map(str, space))
        yield name, str(value), str(method.preset("quick")[name]), tuned


def _needs(method: type[Method]) -> str:
    return ", ".join([*method.needs, *["follow-up"] * (method.survival is True)]) or "-"


def _print_table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> None:
    """A line a row, whatever the terminal's width, so that it can be searched."""
    table = Table(*header, box=None, pad_edge=False, header_style="")
    for row in rows:
        table.add_row(*row)
    with (console := Console(width=10_000, markup=False, emoji=False)).capture() as text:
        console.print(table)
    print(*map(str.rstrip, text.get().splitlines()), sep="\n")
