"""The data of a filter, split by cycle. Labelled data, noise and truth are put in the model's order."""

from functools import cache
from typing import Any

import numpy as np

from smoothda._utils.arrays import Floats, convert_masked_to_nan
from smoothda._utils.labels import (
    AxisLabels,
    align_covariance,
    align_to_labels,
    find_label_positions,
    get_axis_labels,
    move_time_axis_first,
)
from smoothda.filters.state_space import LinearGaussian, evaluate_at_cycle, resolve_model


def _split_by_cycle(data: Any) -> tuple[list[Floats], list[list[AxisLabels] | None]]:
    """Return one vector per cycle, with NaN for missing values, and the labelled axis of each."""
    if isinstance(data, list | tuple):
        rows = [convert_masked_to_nan("data", row) for row in data]
        row_axes = [get_axis_labels(row) for row in data]
    else:
        data = move_time_axis_first(data)
        rows = list(np.atleast_1d(convert_masked_to_nan("data", data)))
        axes = get_axis_labels(data)
        row_axes = [axes and axes[-1:]] * len(rows)
    if not rows or any(row.ndim != 1 for row in rows):
        raise ValueError(
            "data must have shape (cycles, observations), or be a list with one vector per cycle, "
            f"got {len(rows)} cycles with the shapes {sorted({row.shape for row in rows})}"
        )
    return rows, row_axes


def _find_observation_axes(model: Any) -> list[AxisLabels] | None:
    """Return the labelled axis of the model's predictions, if they have one."""
    if isinstance(model, LinearGaussian):
        return model.observation_axes
    axes = get_axis_labels(model.observe(np.asarray(model.initial(np.random.default_rng(0), 2))))
    return axes and axes[-1:]


def _have_same_labels(first: list[AxisLabels], second: list[AxisLabels]) -> bool:
    first_labels, second_labels = first[0].labels, second[0].labels
    return first_labels is not None and second_labels is not None and set(first_labels) == set(second_labels)


def align_series(model: Any, data: Any, noise: Any) -> tuple[list[Floats], Any]:
    """Return each cycle's observations, whose lengths may differ, and `noise` in their order."""
    rows, row_axes = _split_by_cycle(data)
    is_time_invariant = resolve_model(model, 0) is model
    find_model_axes = cache(lambda cycle: _find_observation_axes(resolve_model(model, cycle)))
    expected_axes = []
    for cycle, axes in enumerate(row_axes):
        if axes is None:
            expected_axes.append(getattr(model, "observation_axes", None))
            continue
        expected = find_model_axes(0 if is_time_invariant else cycle)
        if expected is None:
            first_axes = row_axes[0] or axes
            expected = first_axes if axes is first_axes or _have_same_labels(axes, first_axes) else axes
        if expected[0].labels is None or len(expected[0].labels) == len(rows[cycle]):
            rows[cycle] = rows[cycle][find_label_positions("data", axes[0], expected[0])]
        expected_axes.append(expected)

    if noise is None:
        return rows, None
    if callable(noise) or any(axes is not expected_axes[0] for axes in expected_axes):
        return rows, lambda cycle: align_covariance(
            "noise", evaluate_at_cycle(noise, cycle), expected_axes[cycle]
        )
    return rows, align_covariance("noise", noise, expected_axes[0])


def align_truth(model: Any, data: Any, truth: Any) -> Floats:
    """Return `truth` in the order of the times of `data` and of the model's state, with NaN where missing."""
    truth = move_time_axis_first(truth)
    if (axes := get_axis_labels(truth)) and len(axes) == 2:
        time_axis = (get_axis_labels(move_time_axis_first(data)) or axes)[0]
        state_axis = (getattr(resolve_model(model, 0), "state_axes", None) or axes)[-1]
        expected_axes = [
            AxisLabels(axes[0].name, time_axis.labels),
            AxisLabels(axes[1].name, state_axis.labels),
        ]
        truth = align_to_labels("truth", truth, expected_axes)
    return convert_masked_to_nan("truth", truth)
