"""`bench run` and `bench tune`, which share every option but --trials."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from bench.options import Device, Preset
from protocols.errors import InputError

METHODS_HELP = "Comma-separated: all, names, groups and file.py:Class. See `bench methods`."
Methods = Annotated[str, Option(help=METHODS_HELP)]
Images = Annotated[Path | None, Option(help="A folder of preprocessed scans for --data.")]
Reference = Annotated[str | None, Option(help="The row that all others are tested against.")]
Compare = Annotated[
    list[str] | None, Option(metavar="A,B", help="Declare the comparison A minus B. Repeatable.")
]
Margin = Annotated[
    float | None, Option(help="The largest difference that counts as none. Default: 0.01.")
]
Jobs = Annotated[int | None, Option(help="Worker processes. Default: one a core, or one a GPU.")]
OnDevice = Annotated[Device, Option(help="Where the networks run.")]


def run(
    context: typer.Context,
    study: Annotated[
        Path | None, Option(help="A study.toml: these options, named rows and groups of inputs.")
    ] = None,
    methods: Annotated[str | None, Option(help=f"{METHODS_HELP} Default: all.")] = None,
    protocol: Annotated[
        str | None, Option(help="A name or FILE.toml. See `bench protocols`. Default: adni5fold.")
    ] = None,
    data: Annotated[Path | None, Option(help="Your cohort. Default: the simulated one.")] = None,
    images: Images = None,
    out: Annotated[Path | None, Option(help="The run folder. Default: one under runs/.")] = None,
    preset: Annotated[Preset | None, Option(help="Default: paper with --data, else quick.")] = None,
    repeats: Annotated[
        int | None, Option(help="Repeats of the folds. More give more power.")
    ] = None,
    seed: Annotated[int | None, Option(help="Seeds the folds and every fit. Default: 0.")] = None,
    reference: Reference = None,
    compare: Compare = None,
    margin: Margin = None,
    importance: Annotated[
        list[str] | None, Option(metavar="NAME", help="Measure how much each input matters to it.")
    ] = None,
    jobs: Jobs = None,
    device: Annotated[Device | None, Option(help="Where the networks run. Default: auto.")] = None,
    scheduler: Annotated[str | None, Option(help="The address of a Dask scheduler.")] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="METHOD.SETTING=VALUE", help="Repeatable.")
    ] = None,
    refit: Annotated[
        list[str] | None, Option(metavar="NAME", help="Fit this row or group anew. Repeatable.")
    ] = None,
    allow_long: Annotated[bool, Option("--allow-long", help="Accept work of over a day.")] = False,
    trials: Annotated[int | None, Option(help="Trials per method and fold (tune only).")] = None,
) -> None:
    from bench.parallel.pool import LIBRARIES
    from bench.parallel.process import head_start

    if not scheduler:  # the worker imports its libraries while this process imports its own
        context.with_resource(head_start(LIBRARIES[False]))

    from bench.study import read_study

    asked, tunes = read_study(study, trials=trials), context.info_name == "tune"
    if (asked.trials is None) if tunes else (trials is not None):
        raise InputError("To tune, use `bench tune --trials N`. `bench run` takes no --trials.")
    settings = dict(map(_parse_change, changes or []))

    from bench import api

    report = api.run(
        methods,
        protocol,
        study=dict(asked) | {"trials": asked.trials if tunes else None},
        data=data,
        images=images,
        out=out,
        preset=preset,
        repeats=repeats,
        seed=seed,
        reference=reference,
        compare=compare or None,
        margin=margin,
        settings=settings,
        refit=",".join(refit or []) or None,
        importance=",".join(importance or []) or None,
        jobs=jobs,
        device=device,
        scheduler=scheduler,
        allow_long=allow_long or None,
    )
    raise typer.Exit(1 if report.failed else 0)


def _parse_change(change: str) -> tuple[str, Any]:
    key, equals, text = change.partition("=")
    if not equals:
        raise InputError(f"--set {change}: write METHOD.SETTING=VALUE.")
    try:
        return key, json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return key, text
