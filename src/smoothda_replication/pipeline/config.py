"""The schema of config/config.yaml, and its resolution to one value for each setting."""

import difflib
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from smoothda_replication.pipeline.settings import ConfigSection

CONFIG_FILE = Path("config/config.yaml")
SCALES = ("smoke", "default", "paper")


class ConfigEntry(BaseModel):
    """One setting or size. `smoke` and `paper` replace `value` at those scales."""

    model_config = ConfigDict(extra="forbid")

    description: str
    origin: Literal["stated", "inferred", "recalled", "chosen"]
    value: Any
    smoke: Any = None
    paper: Any = None

    def get_value_at_scale(self, scale: str) -> Any:
        return getattr(self, scale) if scale in self.model_fields_set else self.value


class StudyConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    settings: dict[str, ConfigEntry]
    sizes: dict[str, ConfigEntry]


class WorkflowConfig(BaseModel):
    """The whole file. Its extra keys are the overrides, one mapping for each study."""

    model_config = ConfigDict(extra="allow")

    scale: str
    seed: Annotated[int, Field(ge=0, le=2**53)]
    reuse: bool
    studies: dict[str, StudyConfig]


@cache
def read_config_file(project_directory: Path) -> dict[str, Any]:
    return yaml.load((project_directory / CONFIG_FILE).read_bytes(), yaml.CSafeLoader)


def require_known_names(names: Iterable[str], known_names: Iterable[str], description: str) -> None:
    """Raise ValueError, with the closest match as a hint, if one of `names` is not in `known_names`."""
    known_names = sorted(known_names)
    for name in names:
        if name not in known_names:
            matches = difflib.get_close_matches(str(name), known_names, n=1)
            hint = f"Did you mean {matches[0]}?" if matches else f"Choose from {', '.join(known_names)}."
            raise ValueError(f"{name} is not {description}. {hint}")


def validate_model[Model: BaseModel](model: type[Model], values: Mapping[str, Any], *prefix: str) -> Model:
    """Return `values` as a `model`, or raise ValueError with the first invalid key after `prefix`."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        details = error.errors()[0]
        key = ".".join(part for part in (*prefix, *details["loc"]) if isinstance(part, str))
        if details["type"] == "missing":
            raise ValueError(f"{key} is missing from the configuration") from None
        message = details["msg"].removeprefix("Value error, ")
        subject = f"{key} = {details['input']}" if details["loc"] else f"settings of {key}"
        raise ValueError(f"{subject}: {message}") from None


def resolve_section[Section: ConfigSection](
    section_type: type[Section],
    entries: Mapping[str, ConfigEntry],
    scale: str,
    overrides: Mapping[str, Any],
    study_name: str,
) -> Section:
    """Return the validated values of `entries` at `scale`, with the `overrides` that name one of them."""
    values = {name: overrides.get(name, entry.get_value_at_scale(scale)) for name, entry in entries.items()}
    return validate_model(section_type, values, study_name)
