"""The summary figure of a posterior distribution."""

import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from smoothda.mcmc.identifiability import PRIOR_QUANTILE_LEVELS, diagnose_identifiability

_POSTERIOR_COLOUR = "#0072B2"
_BIN_COUNT = 30
_MAX_COLUMN_COUNT = 4
_LOG_SCALE_RATIO = 30  # an axis is logarithmic if the ratio of its limits exceeds this


def _plot_field(axes: Axes, values: xr.DataArray, title: str, colour_map: str) -> None:
    if values.ndim == 3:
        slice_dimension = str(values.dims[-1])
        values = values.isel({slice_dimension: values.sizes[slice_dimension] // 2})
        title += f" at {slice_dimension} = {float(values[slice_dimension]):.3g}"
    x_dimension, *y_dimensions = map(str, values.dims)
    if y_dimensions:
        mesh = axes.pcolormesh(values[x_dimension], values[y_dimensions[0]], values.T, cmap=colour_map)
        axes.figure.colorbar(mesh, ax=axes)
        axes.set_ylabel(y_dimensions[0], parse_math=False)
    else:
        axes.plot(values[x_dimension], values, color=_POSTERIOR_COLOUR)
    axes.set_title(title, parse_math=False)
    axes.set_xlabel(x_dimension, parse_math=False)


def _plot_posterior_and_prior(axes: Axes, draws: xr.DataArray) -> None:
    """Plot a histogram of `draws` and the prior density, from the quantiles in `draws.attrs`."""
    prior_quantiles = draws.attrs["prior_quantiles"]
    limits = np.concatenate(
        [np.quantile(draws, [0.001, 0.999]), np.interp([0.01, 0.9], PRIOR_QUANTILE_LEVELS, prior_quantiles)]
    )
    if np.isfinite(draws.attrs["prior_support"]).all():
        limits = np.append(limits, prior_quantiles[[0, -1]])
    is_log_scale = limits.min() > 0 and limits.max() > _LOG_SCALE_RATIO * limits.min()
    transform = np.log10 if is_log_scale else np.asarray
    inverse_transform = (lambda x: 10**x) if is_log_scale else np.asarray

    densities, edges = np.histogram(transform(draws.to_numpy()), _BIN_COUNT, density=True)
    axes.stairs(
        densities, inverse_transform(edges), fill=True, color=_POSTERIOR_COLOUR, alpha=0.6, label="posterior"
    )
    axes.plot(
        prior_quantiles,
        np.gradient(PRIOR_QUANTILE_LEVELS, transform(prior_quantiles)),
        color="black",
        linestyle="--",
        label="prior",
    )
    axes.set(xscale="log" if is_log_scale else "linear", xlim=(limits.min(), limits.max()), yticks=[])
    axes.set_ylim(0, 1.1 * densities.max())
    axes.set_title(diagnose_identifiability(draws), size="small", color="#D55E00")


def posterior_figure(result: xr.DataTree) -> Figure:
    """Plot the state's posterior mean and sd, and the posterior and prior of each free hyperparameter.

    Parameters
    ----------
    result : xarray.DataTree
        The return value of `posterior` or `sample`. A 3-D field is shown by its middle slice.

    Returns
    -------
    matplotlib.figure.Figure
    """
    hyperparameter_draws = [
        draws for draws in result["posterior"].data_vars.values() if "prior_quantiles" in draws.attrs
    ]
    nodes = [result["field"], *result["field"].children.values()]
    fields = {
        node.name: node.to_dataset() for node in nodes if "mean" in node.data_vars and node["mean"].ndim
    }
    panel_row_count = math.ceil(len(hyperparameter_draws) / _MAX_COLUMN_COUNT)
    heights = [3.6] * len(fields) + [2.4 * panel_row_count] * bool(hyperparameter_draws)
    figure = Figure(figsize=(9, sum(heights)), layout="constrained")
    rows: Any = figure.subfigures(len(heights), height_ratios=heights) if len(heights) > 1 else [figure]
    for row, (name, field) in zip(rows, fields.items(), strict=False):
        suffix = f" of {name}" if result["field"].children else ""
        mean_axes, sd_axes = row.subplots(1, 2)
        _plot_field(mean_axes, field["mean"], f"Posterior mean{suffix}", "viridis")
        _plot_field(sd_axes, field["variance"] ** 0.5, f"Posterior sd{suffix}", "magma")
    if hyperparameter_draws:
        column_count = math.ceil(len(hyperparameter_draws) / panel_row_count)
        panels = [
            rows[-1].add_subplot(panel_row_count, column_count, index + 1)
            for index in range(len(hyperparameter_draws))
        ]
        for axes, draws in zip(panels, hyperparameter_draws, strict=True):
            _plot_posterior_and_prior(axes, draws)
            axes.set_xlabel(str(draws.name), parse_math=False)
        panels[0].set_ylabel("density")
        rows[-1].legend(
            *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
        )
    return figure
