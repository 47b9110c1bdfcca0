"""What a user asks of `bench run` and `bench tune`: their options, and the keys of a study file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator, model_validator

from bench.options import INPUT_GROUPS, Compute, Device, Preset, as_list, check_count
from protocols.protocol import Strict, read_toml


class StudyRow(Strict):
    """A row of the leaderboard: a method, with its settings and its inputs."""

    method: Any
    label: str = ""
    only: tuple[str, ...] | None = None
    without: tuple[str, ...] = ()
    set: dict[str, Any] = {}
    ablation_of: str | None = None


class Study(Strict):
    """The keys of a study file. None leaves an option at its default."""

    protocol: str | Path | None = None
    data: Any = None
    description: Any = None
    images: Path | None = None
    out: Path | None = None
    methods: Any = None
    preset: Preset | None = None
    repeats: int | None = None
    seed: int = 0
    reference: str | None = None
    compare: Any = ()
    margin: float | None = None
    set: dict[str, Any] = {}
    trials: int | None = None
    refit: tuple[str, ...] = ()
    importance: tuple[str, ...] = ()
    jobs: int | None = None
    device: Device = "auto"
    scheduler: str | None = None
    allow_long: bool = False
    inputs: dict[str, tuple[str, ...]] = {}
    require: tuple[str, ...] = ()
    rows: dict[str, StudyRow] = {}

    @property
    def chosen_preset(self) -> Preset:
        return self.preset or self.default_preset

    @property
    def default_preset(self) -> Preset:
        return "quick" if self.data is None else "paper"

    @property
    def compute(self) -> Compute:
        return Compute(self.jobs, self.device, self.scheduler, self.allow_long)

    @field_validator("refit", "importance", mode="before")
    @classmethod
    def _split(cls, names: Any) -> list[Any]:
        return as_list(names)

    @field_validator("set")
    @classmethod
    def _flatten(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """TOML reads the bare key `lr.C` as a table within a table."""
        nested = {k: v if isinstance(v, dict) else {"": v} for k, v in settings.items()}
        return {f"{k}.{name}".rstrip("."): v for k in nested for name, v in nested[k].items()}

    @model_validator(mode="after")
    def _has_usable_groups(self) -> Self:
        for name, members in self.inputs.items():
            if name in INPUT_GROUPS or not members:
                raise ValueError(f"inputs.{name} must be a new group, with at least one column")
            if nested := [m for m in members if m in self.inputs and m != name]:
                raise ValueError(f"inputs.{name} holds the group {nested[0]}; list its columns")
        return self


def read_study(study: str | Path | Mapping[str, Any] | None, **options: Any) -> Study:
    """A study from a file or its content. The `options` that are not None take precedence."""
    if isinstance(study, str | Path):
        path = Path(study)
        content = _with_paths_from(path.parent, read_toml(path))
    else:
        path, content = Path("study"), dict(study or {})
    settings = Study.parse(content, path).set
    given = {name: value for name, value in options.items() if value is not None}
    merged = Study.parse(
        content | given | {"set": settings | dict(given.get("set", {}))}, Path("options")
    )
    check_count("repeats", merged.repeats)
    check_count("trials", merged.trials)
    return merged


def _with_paths_from(folder: Path, content: dict[str, Any]) -> dict[str, Any]:
    def beside(path: Any) -> Any:
        return str(folder / Path(path).expanduser()) if isinstance(path, str) else path

    def method(name: Any) -> Any:
        return beside(name.strip()) if isinstance(name, str) and ".py:" in name else name

    for key in {"data", "description", "images", "out"} & content.keys():
        content[key] = beside(content[key])
    if str(content.get("protocol")).lower().endswith(".toml"):
        content["protocol"] = beside(content["protocol"])
    if isinstance(names := content.get("methods"), str | list):
        content["methods"] = list(
            map(method, names.split(",") if isinstance(names, str) else names)
        )
    for row in rows.values() if isinstance(rows := content.get("rows"), dict) else ():
        if isinstance(row, dict) and "method" in row:
            row["method"] = method(row["method"])
    return content
