"""The increasing map from a standard normal z to a given distribution, as a spline.

SciPy's quantile functions take from 100 µs to many milliseconds, and a chain needs one at every solve.
"""

import math
from typing import Any

import numpy as np
from scipy import special
lazy from scipy import stats
lazy from scipy.interpolate import CubicSpline

from smoothda._utils.arrays import Floats
from smoothda._utils.jit import compile_cached
from smoothda.priors.hierarchy import transform_to_real_line, transform_to_support
from smoothda.priors.hyperpriors import Hyperprior

_NORMAL_NODES = np.linspace(-37, 37, 3701)  # beyond these, the normal's tail probability underflows
_MAX_POSITION = 300.0
#: Next to a bound, values are too coarsely rounded to give a smooth position.
_MIN_RELATIVE_BOUND_DISTANCE = 1e-13
_MIN_NODE_COUNT = 100
_SERIES_THRESHOLD = 20.0  # in scales. Beyond it, SciPy's stable distribution is less accurate than the series
_SERIES_TERM_COUNT = 40, 6  # for indices below 1, where it converges, and above


def _compute_stable_survival(index: float, values: Floats) -> Floats:
    """Return P(X > value) for positive `values` and a symmetric stable distribution of unit scale."""
    is_small = values < _SERIES_THRESHOLD
    # Bergström's series.
    k = np.arange(1, _SERIES_TERM_COUNT[index > 1] + 1)
    weights = (
        -((-1.0) ** k)
        * special.gamma(index * k)
        / special.factorial(k)
        * np.sin(k * np.pi * index / 2)
        / np.pi
    )
    return np.concatenate(
        [stats.levy_stable.sf(values[is_small], index, 0), values[~is_small, None] ** (-index * k) @ weights]
    )


def _tabulate_stable(distribution: Any) -> tuple[Floats, Floats]:
    arguments = (
        dict(zip(("alpha", "beta", "loc", "scale"), distribution.args, strict=False)) | distribution.kwds
    )
    index, skewness = arguments["alpha"], arguments["beta"]
    location, scale = arguments.get("loc", 0), arguments.get("scale", 1)
    if skewness or not 0.4 <= index < 2:
        raise ValueError(
            f"levy_stable needs 0.4 ≤ alpha < 2 and beta = 0, got alpha={index} and beta={skewness}"
        )
    values = np.sinh(np.append(np.arange(0.05, 6, 0.05), np.arange(6, 100, 0.5)))
    normals = -special.ndtri(_compute_stable_survival(index, values))
    return np.r_[-normals[::-1], 0, normals], location + scale * np.r_[-values[::-1], 0, values]


def _tabulate_quantiles(prior: Hyperprior) -> tuple[Floats, Floats]:
    distribution = getattr(prior, "distribution", None)
    if distribution is not None and distribution.dist.name == "levy_stable":
        return _tabulate_stable(distribution)
    tail_probabilities = special.ndtr(-np.abs(_NORMAL_NODES))
    is_lower = _NORMAL_NODES < 0
    quantiles = (
        prior.quantile(tail_probabilities[is_lower]),
        prior.compute_upper_quantile(tail_probabilities[~is_lower]),
    )
    return _NORMAL_NODES, np.concatenate(quantiles)


@compile_cached
def _evaluate_spline(nodes: Floats, pieces: Floats, points: Floats) -> Floats:
    """Return the values and slopes of a piecewise cubic, extended linearly."""
    results = np.empty((2, len(points)))
    for i, point in enumerate(points):
        clipped = min(max(point, nodes[0]), nodes[-1])
        index = min(max(np.searchsorted(nodes, clipped) - 1, 0), len(pieces) - 1)
        cubic, quadratic, linear, constant = pieces[index]
        offset = clipped - nodes[index]
        slope = (3 * cubic * offset + 2 * quadratic) * offset + linear
        value = (
            ((cubic * offset + quadratic) * offset + linear) * offset + constant + slope * (point - clipped)
        )
        results[0, i], results[1, i] = min(max(value, -_MAX_POSITION), _MAX_POSITION), slope
    return results


class QuantileMap:
    """The map z ↦ F⁻¹(Φ(z)) for the distribution `prior`. It is tabulated in an unconstrained position."""

    def __init__(self, prior: Hyperprior) -> None:
        self._support = low, high = prior.support
        self._is_unbounded = math.isinf(low) and math.isinf(high)
        self._sign = -1 if math.isinf(low) else 1  # makes the position increase with the value
        with np.errstate(all="ignore"):
            normals, values = _tabulate_quantiles(prior)
            values = np.clip(values, -math.exp(_MAX_POSITION), math.exp(_MAX_POSITION))
            self._centre = float(np.interp(0, normals, values))
            #: The sd of a normal distribution with the same central 68%.
            self.scale = float(np.ptp(np.interp([-1, 1], normals, values)) / 2)
            positions = self._transform_to_position(values)
            is_resolved = np.minimum(values - low, high - values) > _MIN_RELATIVE_BOUND_DISTANCE * np.abs(
                values
            )
            is_valid = is_resolved & (np.abs(positions) < _MAX_POSITION - 1)
        # Quantiles overflow, reach a bound or fail in the tails, so keep the longest increasing run.
        is_break = ~(is_valid[1:] & is_valid[:-1] & (positions[1:] > positions[:-1]))
        breaks = np.flatnonzero(np.r_[True, is_break, True])
        start, stop = breaks[np.diff(breaks).argmax() :][:2]
        if stop - start < _MIN_NODE_COUNT:
            raise ValueError(
                f"the quantiles of {prior!r} cannot be represented in double precision: rescale it"
            )
        self._normals, self._positions = normals[start:stop], positions[start:stop]
        self._pieces = np.ascontiguousarray(CubicSpline(self._normals, self._positions).c.T)

    def _evaluate_positions(self, normals: Floats) -> Floats:
        """Return the positions and their slopes."""
        flat_normals = np.asarray(normals, float).ravel()
        return _evaluate_spline(self._normals, self._pieces, flat_normals).reshape((2, *np.shape(normals)))

    def _transform_to_position(self, values: Floats) -> Floats:
        if self._is_unbounded:
            return np.arcsinh((values - self._centre) / self.scale)
        return self._sign * np.asarray(transform_to_real_line(values, *self._support))

    def transform_normals(self, normals: Floats) -> tuple[Floats, Floats]:
        """Return the values and their derivatives. Beyond the table, the position is extended linearly."""
        positions, slopes = self._evaluate_positions(normals)
        if self._is_unbounded:
            return self._centre + self.scale * np.sinh(positions), self.scale * np.cosh(positions) * slopes
        values, log_jacobians = transform_to_support(self._sign * positions, *self._support)
        return values, np.exp(log_jacobians) * slopes

    def invert_values(self, values: Floats) -> Floats:
        """Return the normals of `values`. Those outside the support give NaN."""
        with np.errstate(invalid="ignore"):
            positions = self._transform_to_position(values)
        normals = np.interp(positions, self._positions, self._normals)
        estimates, slopes = self._evaluate_positions(normals)
        return normals + (positions - estimates) / slopes
