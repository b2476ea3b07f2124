"""Starts for the hyperparameters' modes, from a grid that spans both the hyperpriors and the data.

Data in other units than a hyperprior expects put a mode far into its tail, beside a local mode in its bulk.
"""

import math

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda.mcmc.informed.proposal_table import AffineFrame, GridLogDensity
from smoothda.mcmc.informed.surrogate import LinearisedSurrogate
from smoothda.priors.hierarchy import Theta

_PRIOR_RADIUS = 3.0  # in sd of a position
_ALPHA_INTERVAL = 0.0, 8.0
_MAX_POINT_COUNTS = {"alpha": 6, "range": 10, "amplitude": 24, "noise": 24}
_MIN_SPACING = 1.0  # between positions


def _build_grid_axes(surrogate: LinearisedSurrogate, prior_frame: AffineFrame) -> list[Floats]:
    hierarchy = surrogate.problem.hierarchy
    amplitudes, noise_variances = surrogate.estimate_scale_intervals(hierarchy.compute_central_values())
    intervals = Theta(_ALPHA_INTERVAL, surrogate.prior.resolved_ranges, amplitudes, noise_variances)
    axes = []
    for (field, hyperprior), centre, sd in zip(
        hierarchy.hyperpriors.items(), prior_frame.centre, np.diag(prior_frame.cholesky_factor), strict=True
    ):
        low, high = hyperprior.support
        ends = [
            hierarchy.transform_value_to_position(field, value)
            for value in getattr(intervals, field)
            if low < value < high
        ]
        ends += [centre - _PRIOR_RADIUS * sd, centre + _PRIOR_RADIUS * sd]
        point_count = min(math.ceil(np.ptp(ends) / _MIN_SPACING) + 1, _MAX_POINT_COUNTS[field])
        axes.append(np.linspace(min(ends), max(ends), point_count))
    return axes


def scan_hyperparameters(
    surrogate: LinearisedSurrogate,
    prior_frame: AffineFrame,
    compute_log_target: GridLogDensity,
    known_centres: list[Floats],
) -> list[Floats]:
    """Return the grid points that maximise an axis's profile locally, except those beside `known_centres`.

    A ridge has many spurious local maxima on a coarse grid, and the profiles have few.
    """
    axes = _build_grid_axes(surrogate, prior_frame)
    positions = np.array(np.meshgrid(*axes, indexing="ij"))
    log_targets = np.nan_to_num(compute_log_target(positions), nan=-np.inf, neginf=-np.inf)
    starts = set()
    for axis in range(len(axes)):
        rows = np.moveaxis(log_targets, axis, 0).reshape(len(axes[axis]), -1)
        row_positions = np.moveaxis(positions, axis + 1, 1).reshape(len(axes), *rows.shape)
        profile = np.pad(rows.max(axis=1), 1, constant_values=-np.inf)
        for index in np.flatnonzero((profile[1:-1] > profile[:-2]) & (profile[1:-1] >= profile[2:])):
            starts.add(tuple(row_positions[:, index, rows[index].argmax()]))
    spacings = np.array([axis[1] - axis[0] for axis in axes])
    return [
        start
        for start in map(np.array, sorted(starts))
        if not any((np.abs(start - centre) <= spacings).all() for centre in known_centres)
    ]
