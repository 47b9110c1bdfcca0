"""A protocol's definition, read from a built-in or a user's TOML file."""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from protocols.errors import InputError

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("builtin/*.toml"))}


class Strict(BaseModel):
    """A TOML table in which a misspelt key is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )
    # Keys that a loader handles before it parses the table.
    loader_keys: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def parse(cls, content: dict[str, Any], path: Path) -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            raise InputError(f"{path}: {'; '.join(_faults(error, content))}.") from None

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, content: Any) -> Any:
        valid = [
            *(field.alias or name for name, field in cls.model_fields.items()),
            *cls.loader_keys,
        ]
        for key in content if isinstance(content, dict) else ():
            if key not in valid:
                close = get_close_matches(key.lower(), valid, 1)
                hint = f" (did you mean {close[0]!r}?)" if close else ""
                raise ValueError(f"unknown key {key!r}{hint}. The keys are {', '.join(valid)}")
        return content


def _faults(error: ValidationError, content: Any) -> list[str]:
    """One message for each faulty key, without pydantic's names for the members of a union."""
    found: dict[tuple[str, ...], tuple[bool, str]] = {}
    for fault in error.errors():
        keys: list[str] = []
        value = content
        for part in fault["loc"]:
            if isinstance(value, dict) and part in value:
                keys, value = [*keys, str(part)], value[part]
            elif isinstance(value, list) and isinstance(part, int):
                keys, value = [*keys, str(part + 1)], value[part]
        message = fault["msg"].removeprefix("Value error, ").replace("Input should", "should")
        message = message.replace("a valid tuple", "a list in [ ]")
        if fault["type"] in ("dict_type", "model_type"):
            message = "should be a table in { }"
        if fault["type"] == "missing":
            keys, message = [*keys, str(fault["loc"][-1])], "this key is required"
        # Of a union's members, the one whose type fits has the message that helps.
        found[(*keys,)] = min(
            found.get((*keys,), (True, message)), (fault["type"].endswith("_type"), message)
        )
    deepest = [
        keys for keys in found if not any(k != keys and k[: len(keys)] == keys for k in found)
    ]
    return [f"{'.'.join(keys)}: {found[keys][1]}".removeprefix(": ") for keys in deepest]


class Conversion(Strict):
    baseline: str
    event: str = "DEM"
    landmark: float = Field(ge=0)
    horizon: float
    keep_early_converters: bool = False
    censored: Literal["weight", "drop"] = "weight"

    @model_validator(mode="after")
    def _looks_ahead(self) -> Self:
        if self.horizon <= self.landmark:
            raise ValueError("the horizon must lie after the landmark")
        return self


class Protocol(Strict):
    loader_keys = ("extends",)

    name: str
    description: str = ""
    classes: tuple[str, ...] | None = None
    scales: tuple[str, ...] | None = None
    static: tuple[str, ...] | None = None
    grid: tuple[float, ...] | None = Field(None, min_length=1)
    grid_tolerance: float = Field(3, ge=0)
    scans: Literal["optional", "one-mri", "mri-and-pet-on-grid"] = "optional"
    require: tuple[str, ...] = ()
    conversion: Conversion | None = None
    balance: bool = False
    max_per_class: int | None = Field(None, ge=1)
    folds: int = Field(5, ge=2, le=100)
    split_by: Literal["site", "phase"] | None = None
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
        if self.conversion and self.conversion.censored == "weight":
            if self.balance or self.max_per_class:
                raise ValueError('sampling by class needs conversion.censored = "drop"')
            if self.conversion.keep_early_converters:
                raise ValueError('keep_early_converters needs conversion.censored = "drop"')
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
    if isinstance(rule := content.get("conversion"), dict):
        # Both choose patients by their outcome, which censoring weights cannot undo.
        samples = content.get("balance") or content.get("max_per_class")
        if samples or rule.get("keep_early_converters"):
            rule.setdefault("censored", "drop")
    return Protocol.parse(content, path)


def _built_in(name: str) -> Path:
    if name not in BUILT_IN:
        raise InputError(
            f"Unknown protocol {name!r}. Choose one of {', '.join(BUILT_IN)}, or give a .toml file."
        )
    return BUILT_IN[name]
