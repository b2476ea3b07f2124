"""The base class and the constrained types of a study's settings. config/config.yaml holds the values."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

PositiveNumber = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(gt=0, le=1)]
Correlation = Annotated[float, Field(gt=0, lt=1)]
ReplicateCount = Annotated[int, Field(ge=2)]
MeshSize = Annotated[int, Field(ge=12, le=256, multiple_of=2)]


def _require_increasing_sizes(mesh_sizes: tuple[int, ...]) -> tuple[int, ...]:
    if len(mesh_sizes) < 2 or sorted(set(mesh_sizes)) != list(mesh_sizes):
        raise ValueError("expected two or more mesh sizes in increasing order")
    return mesh_sizes


MeshSizes = Annotated[tuple[MeshSize, ...], AfterValidator(_require_increasing_sizes)]


class ConfigSection(BaseModel):
    """A study's `settings` or its `sizes`.

    Every job receives all the settings. It receives only the sizes that it uses, as arguments, so that a
    changed size invalidates only the experiments that depend on it.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
