"""The Whittle-Matérn prior on a regular grid in d = 1, 2 or 3 dimensions.

With ν = α - d/2 and the range ρ, the covariance at the distance r and its spectral density are

    C(r) = σ² (r/ρ)^ν K_ν(r/ρ) / (2^(ν-1) Γ(ν)),    S(ω) = σ² ρ^d Γ(α) / (π^(d/2) Γ(ν)) · (1 + ρ²|ω|²)^-α

C is the integral of S(ω) cos(ω·r). A quadrature rule along each axis makes the field a sum of products of
sines and cosines, with independent coefficients. That sum is stationary for any rule, so the variance at the
boundary equals that in the interior. A periodic axis uses its Fourier frequencies. A non-periodic axis uses
Gauss-Legendre nodes, clustered near 0 to resolve the longest range, and so needs no padding.

Frequencies above the Nyquist frequency are aliased onto the resolved ones. The correlation is a mixture of
Gaussians, E exp(-r² / 4s) with s/ρ² ~ Gamma(ν). Each is a product over the axes, and along one axis its
aliases have a rapidly converging sum. So the aliasing is accurate for any ratio of the axes' spacings.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from smoothda._utils.arrays import Floats, Integers
from smoothda.priors.grid import build_axis_labels, select_diagonal_indices, validate_grid
from smoothda.priors.hierarchy import Theta
from smoothda.priors.hyperpriors import Hyperprior
from smoothda.priors.matern_family import MaternFamily

MAX_COEFFICIENT_COUNT = 2**22
_MAX_RANGE_PROBABILITY = 0.9999  # this quantile of the hyperprior is the longest range to resolve
_MAX_RELATIVE_RANGE = 1e4  # in extents of the grid; at this range the field is effectively constant
_NODES_PER_POINT = 0.8  # Gauss-Legendre needs π/4 to integrate the oscillations that an axis resolves
_EXTRA_NODE_COUNT = 4
_NODES_PER_LOG_FREQUENCY = 1.7  # per factor of e between 1/range and the axis's lowest frequency
_LOG_SCALE_STEP = 0.2  # of the trapezoidal rule in log s, which is accurate to 1e-6 for ν up to 30
_NEGLIGIBLE_EXPONENT = 40  # exp(-40) is below the rounding error
_ALIAS_TERM_COUNT = 4  # on each side, in either form of the sum


class _AxisQuadrature(NamedTuple):
    """The spectral quadrature rule and trigonometric basis of one axis."""

    frequencies: Floats
    weights: Floats  # for ω and -ω combined
    spacing: float
    basis: Floats  # (point, basis function): the cosines, then the non-zero sines
    frequency_indices: Integers  # index into `frequencies` of each basis function


def _compute_gauss_legendre_rule(low: float, high: float, node_count: int) -> tuple[Floats, Floats]:
    nodes, weights = special.roots_legendre(node_count)
    half_width = (high - low) / 2
    return low + half_width * (nodes + 1), half_width * weights


def _compute_non_periodic_rule(point_count: int, spacing: float, max_range: float) -> tuple[Floats, Floats]:
    """Return the quadrature frequencies and weights of a non-periodic axis."""
    axis_length = point_count * spacing
    split_frequency = np.pi / axis_length
    # With ω = frequency_scale · sinh t, the spectral density near ω = 0 is smooth in t for every range.
    frequency_scale = 0.5 / max_range
    t_max = math.asinh(split_frequency / frequency_scale)
    t, t_weights = _compute_gauss_legendre_rule(
        0, t_max, _EXTRA_NODE_COUNT + math.ceil(_NODES_PER_LOG_FREQUENCY * t_max)
    )
    high_frequencies, high_weights = _compute_gauss_legendre_rule(
        split_frequency, np.pi / spacing, _EXTRA_NODE_COUNT + math.ceil(_NODES_PER_POINT * point_count)
    )
    frequencies = np.concatenate([frequency_scale * np.sinh(t), high_frequencies])
    return frequencies, 2 * np.concatenate([frequency_scale * np.cosh(t) * t_weights, high_weights])


def _build_axis_quadrature(points: Floats, is_periodic: bool, max_range: float) -> _AxisQuadrature:
    point_count = len(points)
    spacing = np.ptp(points) / (point_count - 1)
    if is_periodic:
        wavenumbers = np.arange(point_count // 2 + 1)
        has_sine = 2 * wavenumbers % point_count != 0
        frequencies = 2 * np.pi * wavenumbers / (point_count * spacing)
        weights = frequencies[1] * np.where(has_sine, 2, 1)
    else:
        frequencies, weights = _compute_non_periodic_rule(point_count, spacing, max_range)
        has_sine = np.full(len(frequencies), True)
    phases = np.outer(spacing * np.arange(point_count), frequencies)
    basis = np.hstack([np.cos(phases), np.sin(phases)[:, has_sine]])
    frequency_indices = np.concatenate([np.arange(len(frequencies)), np.flatnonzero(has_sine)])
    return _AxisQuadrature(frequencies, weights, spacing, basis, frequency_indices)


def _compute_component_masses(rule: _AxisQuadrature, scales: Floats) -> Floats:
    """Return the aliased spectral mass (scale, frequency) of exp(-r² / 4s), for each s in `scales`."""
    s = scales[:, None]
    alias_period = 2 * np.pi / rule.spacing
    # By Poisson's formula, the sum over aliases equals one over lags, which converges faster for small s.
    alias_sum = lag_sum = np.zeros((len(scales), len(rule.frequencies)))
    for index in range(-_ALIAS_TERM_COUNT, _ALIAS_TERM_COUNT + 1):
        alias_sum = alias_sum + np.exp(-s * (rule.frequencies + index * alias_period) ** 2)
        lag = index * rule.spacing
        lag_sum = lag_sum + np.exp(-(lag**2) / (4 * s)) * np.cos(lag * rule.frequencies)
    masses = rule.weights * np.where(
        s * alias_period**2 > 2, np.sqrt(s / np.pi) * alias_sum, lag_sum / alias_period
    )
    # Subnormal numbers would slow the matrix products.
    return np.where(masses > 1e-90, masses, 0.0)


class MaternPrior(MaternFamily):
    """A stationary Gaussian field on a regular grid. The forward model receives it with the grid's shape.

    Parameters
    ----------
    grid : sequence or mapping
        One, two or three axes. The keys of a mapping are the axis names. Each axis is an array of uniformly
        spaced coordinates, or a number of cells that partition the interval from 0 to 1.
    alpha : float or hyperprior
        The smoothness α = ν + d/2 in d dimensions, which must exceed d/2. A hyperprior is a `Uniform`, an
        `InverseGamma` or a frozen SciPy distribution.
    range : float or hyperprior
        The range ρ, in the unit of the coordinates. The correlation is about 0.13 at the distance ρ√(8ν).
    variance : float or hyperprior
        The marginal variance σ² of the field.
    mean : float or array of the grid's shape
        The mean of the field.
    periodic : bool or sequence of bool
        Whether all axes are periodic, or one flag per axis. The period is the point count times the spacing.
    """

    axes: dict[str, Floats]

    def __init__(
        self,
        grid: Mapping[str, Any] | Sequence[Any],
        alpha: Any,
        range: Any,
        variance: Any,
        mean: ArrayLike = 0.0,
        periodic: bool | Sequence[bool] = False,
    ) -> None:
        self.axes = validate_grid(grid)
        self.shape = tuple(len(points) for points in self.axes.values())
        self.dimension = math.prod(self.shape)
        self.periodic = [bool(is_periodic) for is_periodic in np.ravel(periodic)]
        if np.ndim(periodic) == 0:
            self.periodic *= len(self.shape)
        if len(self.periodic) != len(self.shape):
            raise ValueError(
                f"periodic must be a bool, or have one entry per axis ({len(self.shape)}), got {periodic!r}"
            )
        min_spacing = min(np.ptp(points) / (len(points) - 1) for points in self.axes.values())
        max_extent = max(np.ptp(points) for points in self.axes.values())
        super().__init__(len(self.shape), alpha, range, variance, min_spacing, max_extent)
        max_range = self.theta_spec.range
        if isinstance(max_range, Hyperprior):
            # The data can put the range far into the hyperprior's tail.
            max_range = max(
                max_range.quantile(_MAX_RANGE_PROBABILITY), min(max_range.support[1], self.resolved_ranges[1])
            )
        max_range = min(max_range, _MAX_RELATIVE_RANGE * max_extent)
        self._quadratures = [
            _build_axis_quadrature(points, is_periodic, max_range)
            for points, is_periodic in zip(self.axes.values(), self.periodic, strict=True)
        ]
        self._coefficient_shape = tuple(len(rule.frequency_indices) for rule in self._quadratures)
        self.coefficient_count = math.prod(self._coefficient_shape)
        if self.coefficient_count > MAX_COEFFICIENT_COUNT:
            raise ValueError(
                f"grid of shape {self.shape} needs {self.coefficient_count:,} basis functions, "
                f"over the limit of {MAX_COEFFICIENT_COUNT:,}: use a coarser grid"
            )
        self._log_scales = np.arange(
            math.log(min_spacing**2 / (4 * _NEGLIGIBLE_EXPONENT)),
            2 * math.log(_MAX_RELATIVE_RANGE * max_extent) + math.log(_NEGLIGIBLE_EXPONENT),
            _LOG_SCALE_STEP,
        )
        self._component_masses = [
            _compute_component_masses(rule, np.exp(self._log_scales)) for rule in self._quadratures
        ]
        #: The flat index of each coefficient's frequency.
        self._mass_indices = np.ravel_multi_index(
            np.ix_(*(rule.frequency_indices for rule in self._quadratures)),
            [len(rule.frequencies) for rule in self._quadratures],
        ).ravel()
        self.axis_labels = build_axis_labels(grid, self.axes)
        self._set_mean(mean)

    def given(self, alpha: float, range: float, variance: float) -> MaternPrior:
        """Return the prior with its hyperparameters fixed.

        Parameters
        ----------
        alpha, range, variance : float
            The smoothness, the range and the marginal variance.

        Returns
        -------
        MaternPrior
        """
        prior = MaternPrior(self.axes, alpha, range, variance, self.mean.reshape(self.shape), self.periodic)
        prior.axis_labels = self.axis_labels
        return prior

    def compute_spectrum(self, theta: Theta) -> Floats:
        weights = self._compute_scale_weights(theta, self._log_scales, _LOG_SCALE_STEP)
        *leading_masses, last_masses = self._component_masses
        products = weights[:, None]
        for axis_masses in leading_masses:
            products = (products[:, :, None] * axis_masses[:, None, :]).reshape(len(weights), -1)
        masses = products.T @ last_masses
        return (masses / masses.sum()).take(self._mass_indices)

    def apply_synthesis(self, coefficients: Floats) -> Floats:
        return _apply_kronecker_product([rule.basis for rule in self._quadratures], coefficients)

    def apply_synthesis_transpose(self, cotangent: Floats) -> Floats:
        return _apply_kronecker_product([rule.basis.T for rule in self._quadratures], cotangent)

    def select_tracked_indices(self, count: int) -> list[int]:
        return select_diagonal_indices(self.shape, count)


def _apply_kronecker_product(matrices: list[Floats], vectors: Floats) -> Floats:
    """Apply the Kronecker product of `matrices` along the last axis of `vectors`."""
    batch_shape = vectors.shape[:-1]
    values = vectors
    transformed_size = 1  # product of the lengths of the trailing axes, which are already transformed
    for matrix in reversed(matrices):
        if transformed_size == 1:
            values = values.reshape(-1, matrix.shape[1]) @ matrix.T
        else:
            values = matrix @ values.reshape(-1, matrix.shape[1], transformed_size)
        transformed_size *= len(matrix)
    return values.reshape(*batch_shape, transformed_size)
