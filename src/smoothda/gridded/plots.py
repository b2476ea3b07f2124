"""Figures of the result of `fit`."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure

from smoothda.gridded.grid.roles import infer_coordinate_kind

_MISSING_DATA_COLOUR = "#d9d9d9"


def _format_label(name: str, values: xr.DataArray) -> str:
    return f"{name} [{unit}]" if (unit := values.attrs.get("units")) else name


def _format_title(result: xr.DataTree, text: str) -> str:
    return f"{result.attrs['variable']}: {text}{'' if result.attrs['converged'] else ' (NOT CONVERGED)'}"


def plot_chains(result: xr.DataTree) -> Figure:
    """Return a figure with a trace plot and a histogram of each parameter."""
    draws = result["posterior"].data_vars
    row_count = -(-len(draws) // 2)
    figure = Figure(figsize=(12, 1.6 * row_count + 0.6), layout="constrained")
    axes_pairs = figure.subplots(row_count, 4, width_ratios=[3, 1, 3, 1]).reshape(-1, 2)
    for (trace_axes, histogram_axes), (name, values) in zip(axes_pairs, draws.items(), strict=False):
        for chain, colour in zip(values, ("#0072B2", "#E69F00", "#009E73", "#CC79A7"), strict=False):
            trace_axes.plot(chain, color=colour, linewidth=0.4)
        trace_axes.set_title(_format_label(str(name), values), size=9, parse_math=False)
        histogram_axes.hist(values.to_numpy().ravel(), 30, orientation="horizontal", color="#777777")
        histogram_axes.sharey(trace_axes)
        histogram_axes.set_axis_off()
    for axes in axes_pairs[len(draws) :].flat:
        axes.set_axis_off()
    figure.supxlabel("iteration after burn-in, a colour for each chain", size=9)
    figure.suptitle(_format_title(result, "posterior"), parse_math=False)
    return figure


def _format_timestamp(snapshot: xr.Dataset, time_name: str) -> str:
    text = str(snapshot[time_name].to_numpy()).replace("T", " ")
    return text[:16].removesuffix(" 00:00")


def _select_snapshot(result: xr.DataTree, group: str, time_index: int) -> xr.Dataset:
    """Return `group` at `time_index`, with the cells that are never observed masked."""
    dataset = result[group].to_dataset()
    snapshot = dataset.isel({dataset[result.attrs["time_coordinate"]].dims[0]: time_index})
    return snapshot.where(snapshot["never_observed"] == 0)


def _draw_heatmap(axes: Axes, values: xr.DataArray, result: xr.DataTree, **style: Any) -> QuadMesh:
    x, y = (values[result.attrs[f"{axis}_coordinate"]] for axis in "xy")
    x_values = x.to_numpy().astype(float)
    spacings = np.abs(np.diff(x_values))
    if infer_coordinate_kind(x) == "longitude" and spacings.max() > 1.9 * np.median(spacings):
        # The longitude wraps inside the grid, so add 360° to the values below the discontinuity.
        sorted_x = np.sort(x_values)
        x_values += 360 * (x_values <= sorted_x[np.diff(sorted_x).argmax()])
    order = np.argsort(x_values)
    axes.set_facecolor(_MISSING_DATA_COLOUR)
    axes.ticklabel_format(style="plain", useOffset=False)
    axes.locator_params(nbins=4)
    for set_label, coordinate in ((axes.set_xlabel, x), (axes.set_ylabel, y)):
        set_label(_format_label(str(coordinate.name), coordinate), parse_math=False)
    return axes.pcolormesh(
        x_values[order], y, values.transpose(*y.dims, *x.dims).to_numpy()[:, order], **style
    )


def field_figure(result: xr.DataTree) -> Figure:
    """Plot the latest observations, the gap-filled field and the first forecast.

    Parameters
    ----------
    result : xarray.DataTree
        The result of `fit`.

    Returns
    -------
    matplotlib.figure.Figure
        The top row shows the data and the two means, and the bottom row the two standard deviations.
    """
    time_name = result.attrs["time_coordinate"]
    observation_counts = result["field"]["data"].count(result["field"]["never_observed"].dims).to_numpy()
    time_order = np.argsort(result["field"][time_name].to_numpy())
    latest = _select_snapshot(result, "field", time_order[observation_counts[time_order] > 0][-1])
    forecast = _select_snapshot(result, "forecast", 0)
    mean_panels = {
        f"Data at {_format_timestamp(latest, time_name)}": latest["data"],
        "Filled-in field": latest["mean"],
        f"Forecast for {_format_timestamp(forecast, time_name)}": forecast["mean"],
    }
    sd_panels = {"Its sd": latest["sd"], "The forecast's sd": forecast["sd"]}

    figure = Figure(figsize=(12, 6.5), layout="constrained")
    top_row, bottom_row = figure.subplots(2, 3)
    bottom_row[0].set_axis_off()
    for row, panels, colour_map in ((top_row, mean_panels, "viridis"), (bottom_row[1:], sd_panels, "magma")):
        arrays = list(panels.values())
        vmin = np.nanmin(arrays) if panels is mean_panels else 0
        for axes, (title, values) in zip(row, panels.items(), strict=True):
            image = _draw_heatmap(axes, values, result, cmap=colour_map, vmin=vmin, vmax=np.nanmax(arrays))
            axes.set_title(title, size=10)
        figure.colorbar(image, ax=row).set_label(latest["mean"].attrs.get("units", ""), parse_math=False)
    figure.suptitle(_format_title(result, "field and forecast. Grey cells have no data"), parse_math=False)
    return figure
