"""A protocol's definition, read from a built-in or a user's TOML file."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from protocols.errors import InputError

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("builtin/*.toml"))}


class Strict(BaseModel):
    """A TOML table in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, content: dict[str, Any], path: Path) -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            faults = (".".join(map(str, e["loc"])) + f": {e['msg']}" for e in error.errors())
            raise InputError(f"{path}: " + "; ".join(f.lstrip(": ") for f in faults)) from None


class Conversion(Strict):
    baseline: str
    event: str = "DEM"
    landmark: float = Field(ge=0)
    horizon: float
    keep_early_converters: bool = False

    @model_validator(mode="after")
    def _looks_ahead(self) -> Self:
        if self.horizon <= self.landmark:
            raise ValueError("the horizon must lie after the landmark")
        return self


class Protocol(Strict):
    name: str
    description: str = ""
    classes: tuple[str, ...] | None = None
    scales: tuple[str, ...] | None = None
    static: tuple[str, ...] | None = None
    grid: tuple[float, ...] | None = Field(None, min_length=1)
    grid_tolerance: float = Field(3, ge=0)
    scans: Literal["optional", "one-mri", "mri-and-pet-on-grid"] = "optional"
    conversion: Conversion | None = None
    balance: bool = False
    max_per_class: int | None = Field(None, ge=1)
    folds: int = Field(5, ge=2, le=100)
    validation_share: float = Field(0.2, gt=0, lt=1)
    focus: str | None = None
    reference: str | None = None
    allow_leakage: tuple[str, ...] = ()
    primary_metric: Literal["roc_auc", "pr_auc", "macro_f1", "balanced_accuracy", "accuracy"] = (
        "roc_auc"
    )

    @model_validator(mode="after")
    def _has_usable_grid(self) -> Self:
        if self.grid and list(self.grid) != sorted(set(self.grid)):
            raise ValueError("grid months must increase")
        if self.scans == "mri-and-pet-on-grid" and not self.grid:
            raise ValueError("scans = 'mri-and-pet-on-grid' needs a grid")
        return self


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as TOML: {error}") from None


def load_protocol(name_or_path: str | Path) -> Protocol:
    """A built-in protocol by name, or a TOML file, which may `extends` a built-in one."""
    path = Path(name_or_path)
    if path.suffix.lower() != ".toml":
        path = _built_in(str(name_or_path))
    content = {"name": path.stem} | read_toml(path)
    if "extends" in content:
        base = read_toml(_built_in(str(content.pop("extends"))))
        if "conversion" in base and isinstance(content.get("conversion"), dict):
            content["conversion"] = base["conversion"] | content["conversion"]
        content = base | {"description": ""} | content
    return Protocol.parse(content, path)


def _built_in(name: str) -> Path:
    if name not in BUILT_IN:
        raise InputError(
            f"Unknown protocol {name!r}. Choose one of {', '.join(BUILT_IN)}, or give a .toml file."
        )
    return BUILT_IN[name]
