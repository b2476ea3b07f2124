"""The conversion between a flat state and what users see: one array, or named blocks.

A flat state may end with entries that the forward model does not receive, such as hyperparameters.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

lazy import xarray as xr

from smoothda._utils.arrays import Floats, convert_to_floats
from smoothda._utils.labels import AxisLabels, align_to_labels


@dataclass(frozen=True)
class ArrayLayout:
    shape: tuple[int, ...]
    axes: dict[str, Floats] | None = None
    axis_labels: list[AxisLabels] | None = None

    def unflatten_states(self, states: Floats) -> Any:
        """Return a copy of the values along the last axis of `states`, with `shape`."""
        return states[..., : math.prod(self.shape)].reshape((*states.shape[:-1], *self.shape)).copy()[()]

    def write_values(self, state: Floats, name: str, values: Any) -> None:
        """Write the argument `name`, which has `shape`, into the flat `state`."""
        array = convert_to_floats(name, align_to_labels(name, values, self.axis_labels))
        if array.shape != self.shape:
            raise ValueError(f"{name} must have shape {self.shape}, got {array.shape}")
        state[: array.size] = array.ravel()

    def call_function(self, function: Callable[..., Any], state: Floats) -> Any:
        return function(self.unflatten_states(state))

    def label_field(self, field: xr.Dataset, path: str) -> dict[str, xr.Dataset]:
        """Return the result's groups for `field`, whose last dimension is the flat state's."""
        axes = self.axes or {}
        dimensions = list(axes) or ["coordinate"] * len(self.shape)
        variables = {
            name: (
                (*values.dims[:-1], *dimensions),
                values.data[..., : math.prod(self.shape)].reshape(values.shape[:-1] + self.shape),
            )
            for name, values in field.items()
        }
        return {path: xr.Dataset(variables, axes)}


@dataclass(frozen=True)
class BlockLayout:
    #: The offset in the flat state, and the layout, of each block.
    blocks: dict[str, tuple[int, ArrayLayout]]

    def unflatten_states(self, states: Floats) -> dict[str, Any]:
        return {
            name: layout.unflatten_states(states[..., offset:])
            for name, (offset, layout) in self.blocks.items()
        }

    def write_values(self, state: Floats, name: str, values: Any) -> None:
        if not isinstance(values, Mapping) or set(values) != set(self.blocks):
            description = list(values) if isinstance(values, Mapping) else type(values).__name__
            raise ValueError(f"{name} must be a dict with the keys {list(self.blocks)}, got {description}")
        for block_name, (offset, layout) in self.blocks.items():
            layout.write_values(state[offset:], f"{name}[{block_name!r}]", values[block_name])

    def call_function(self, function: Callable[..., Any], state: Floats) -> Any:
        return function(**self.unflatten_states(state))

    def label_field(self, field: xr.Dataset, path: str) -> dict[str, xr.Dataset]:
        groups: dict[str, xr.Dataset] = {}
        for name, (offset, layout) in self.blocks.items():
            groups |= layout.label_field(field.isel(coordinate=slice(offset, None)), f"{path}/{name}")
        return groups


type StateLayout = ArrayLayout | BlockLayout
