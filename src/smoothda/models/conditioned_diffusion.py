"""The diffusion dx = F′(x) dt + dW from x(0) = a, conditioned on noisy values of its path.

By Girsanov's formula its posterior has the density exp(-Φ) against Brownian motion, where

    Φ(x) = ∫ Ψ(x) dt - F(x_T) + Σ |y_j - x(t_j)|² / 2γ²,    Ψ = (f² + f′)/2,    f = F′

and its Onsager-Machlup functional is I = Φ + ½ ∫ ẋ² dt (Voss, "MAP estimators and 4D-VAR"). Paths are
piecewise linear on a uniform grid, and the integral of Ψ is the trapezium rule.
"""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
lazy from scipy.interpolate import PPoly, make_interp_spline

from smoothda._utils.arrays import (
    Floats,
    convert_masked_to_nan,
    validate_finite_array,
    validate_integer,
    validate_positive,
)

MAX_STEP_COUNT = 10**7
MAX_BOUNDS_WIDTH = 1e4  # maximum width of `bounds`
_KNOT_SPACING = 0.016
_MIN_KNOT_COUNT = 1000
_SPLINE_DEGREE = 5  # degree of the splines of F and Ψ
_DERIVATIVE_SPLINE_DEGREE = 9  # degree of the spline that is differentiated to compute Ψ
_GRID_SNAP_TOLERANCE = 1e-8  # in steps; an observation this close to a grid time is snapped to it


def evaluate_double_well(x: Floats) -> Floats:
    """Return the double-well potential F(x) = -(1 - x²)²/(1 + x²), with wells at ±1."""
    return -((1 - x**2) ** 2) / (1 + x**2)


class Hessian(NamedTuple):
    """The tridiagonal Hessian of I, with respect to every path value except the first."""

    curvature: Floats  # contribution of F to the diagonal; can be negative
    diagonal: Floats  # contribution of the misfit and of ½ ∫ ẋ² dt to the diagonal
    off_diagonal: Floats


def _build_spline(x: Floats, y: Floats) -> PPoly:
    return PPoly.from_spline(make_interp_spline(x, y, _SPLINE_DEGREE), extrapolate=False)


def _validate_step_count(steps: int) -> int:
    if validate_integer("steps", steps, minimum=2) > MAX_STEP_COUNT:
        raise ValueError(f"steps must be at most {MAX_STEP_COUNT}, got {steps}")
    return steps


def _build_interpolation_matrix(fractional_indices: Floats, step_count: int) -> sparse.csr_array:
    """Return the matrix that linearly interpolates a path at `fractional_indices`, in units of steps."""
    nearest_indices = np.rint(fractional_indices)
    fractional_indices = np.where(
        np.abs(fractional_indices - nearest_indices) < _GRID_SNAP_TOLERANCE,
        nearest_indices,
        fractional_indices,
    )
    left_indices = np.minimum(fractional_indices.astype(int), step_count - 1)
    weights = np.concatenate([left_indices + 1 - fractional_indices, fractional_indices - left_indices])
    rows = np.tile(np.arange(len(fractional_indices)), 2)
    columns = np.concatenate([left_indices, left_indices + 1])
    return sparse.csr_array((weights, (rows, columns)), shape=(len(fractional_indices), step_count + 1))


def compute_second_difference(path: Floats) -> Floats:
    """Return x_j+1 - 2x_j + x_j-1, with the path extended by a constant at both ends."""
    return np.diff(np.diff(path), prepend=0, append=0)


class ConditionedDiffusion:
    """The diffusion on a time grid, initially without data. A path is an array of values at `times`.

    Parameters
    ----------
    potential : callable
        The potential F, a smooth elementwise function. Its derivatives are computed from a spline over
        `bounds`.
    duration : float
        The final time T.
    steps : int
        The number of time steps.
    start : float
        The initial state x(0).
    bounds : (float, float)
        The lower and upper bound of the state. I is NaN for a path outside them.
    correction : bool
        Whether Ψ includes the term f′/2. The Euler-Maruyama density omits it.
    """

    def __init__(
        self,
        potential: Callable[[Floats], Floats] = evaluate_double_well,
        duration: float = 1.0,
        steps: int = 1000,
        start: float = -1.0,
        bounds: tuple[float, float] = (-8.0, 8.0),
        correction: bool = True,
    ) -> None:
        steps = _validate_step_count(steps)
        lower_bound, upper_bound = bounds
        if not lower_bound < start < upper_bound <= lower_bound + MAX_BOUNDS_WIDTH:
            raise ValueError(
                f"bounds must contain start = {start} and span at most {MAX_BOUNDS_WIDTH:g}, got {bounds}"
            )
        self.start = float(start)
        self.bounds = bounds

        knots = np.linspace(
            lower_bound,
            upper_bound,
            max(_MIN_KNOT_COUNT, round((upper_bound - lower_bound) / _KNOT_SPACING)) + 1,
        )
        self.potential = _build_spline(
            knots, validate_finite_array("potential(x)", potential(knots), knots.shape)
        )
        high_degree_spline = make_interp_spline(knots, self.potential(knots), _DERIVATIVE_SPLINE_DEGREE)
        drift = high_degree_spline(knots, nu=1)
        drift_derivative = high_degree_spline(knots, nu=2) if correction else 0.0
        self.psi = _build_spline(knots, (drift**2 + drift_derivative) / 2)

        self._observed_times = np.empty(0)
        self.values = np.empty(0)
        self.precision = 1.0  # 1/γ²
        self._set_grid(validate_positive("duration", duration), steps)

    def _set_grid(self, duration: float, step_count: int) -> None:
        self.times = np.linspace(0, duration, step_count + 1)
        self.dt = duration / step_count
        self.quadrature_weights = np.full(step_count + 1, self.dt)
        self.quadrature_weights[[0, -1]] /= 2
        self.observation = _build_interpolation_matrix(self._observed_times / self.dt, step_count)
        # The Hessians of the misfit and of ½ ∫ ẋ² dt do not depend on the path.
        misfit_hessian = self.precision * (self.observation.T @ self.observation)
        self._diagonal = (misfit_hessian.diagonal() + 2 * self.quadrature_weights / self.dt**2)[1:]
        self._off_diagonal = (misfit_hessian.diagonal(1) - 1 / self.dt)[1:]

    def regridded(self, steps: int) -> ConditionedDiffusion:
        """Return a copy with the same diffusion and data on a grid of `steps` time steps.

        Parameters
        ----------
        steps : int
            The number of time steps.

        Returns
        -------
        ConditionedDiffusion
        """
        model = copy.copy(self)
        model._set_grid(self.times[-1], _validate_step_count(steps))
        return model

    def given(self, times: ArrayLike, values: ArrayLike, variance: float) -> ConditionedDiffusion:
        """Return a copy that is conditioned on the given observations, which replace any previous ones.

        Parameters
        ----------
        times : array, shape (observations,)
            The observation times, from 0 to `duration`.
        values : array, shape (observations,)
            The observed values, NaN where missing.
        variance : float
            The observation error variance γ².

        Returns
        -------
        ConditionedDiffusion
        """
        observed_values = convert_masked_to_nan("values", values)
        observed_times = validate_finite_array("times", times, (observed_values.size,))
        final_time = self.times[-1]
        if (
            observed_values.ndim != 1
            or (observed_times < 0).any()
            or (observed_times > final_time + _GRID_SNAP_TOLERANCE * self.dt).any()
        ):
            raise ValueError(
                f"values must be one-dimensional and times must lie in [0, {final_time}], "
                f"got values of shape {observed_values.shape} and times = {observed_times}"
            )
        is_observed = ~np.isnan(observed_values)
        model = copy.copy(self)
        model._observed_times = observed_times[is_observed]
        model.values = observed_values[is_observed]
        model.precision = 1 / validate_positive("variance", variance)
        return model.regridded(len(self.times) - 1)

    def simulate(self, generator: np.random.Generator, count: int = 1) -> Floats:
        """Draw Euler-Maruyama paths of the unconditioned diffusion.

        Parameters
        ----------
        generator : numpy.random.Generator
            The random number generator.
        count : int
            The number of paths.

        Returns
        -------
        array, shape (count, times)
        """
        paths = generator.normal(0, self.dt**0.5, (len(self.times), count))
        paths[0] = self.start
        for i in range(1, len(paths)):
            paths[i] += paths[i - 1] + self.dt * self.potential(paths[i - 1], nu=1)
        if np.isnan(paths[-1]).any():
            raise FloatingPointError(f"a path left bounds = {self.bounds}: widen bounds or increase steps")
        return paths.T

    def norm2(self, path: Floats) -> float:
        """Return the squared Cameron-Martin norm of `path`.

        Parameters
        ----------
        path : array, shape (times,)
            The path values at `times`.

        Returns
        -------
        float
            ∫ ẋ² dt.
        """
        return float((np.diff(path) ** 2).sum() / self.dt)

    def prior_potential(self, path: Floats) -> float:
        """Return Φ without its data misfit term.

        Parameters
        ----------
        path : array, shape (times,)
            The path values at `times`.

        Returns
        -------
        float
            ∫ Ψ(x) dt - F(x_T).
        """
        return float(self.quadrature_weights @ self.psi(path) - self.potential(path[-1]))

    def functional(self, path: ArrayLike) -> float:
        """Return the Onsager-Machlup functional I of `path`.

        Parameters
        ----------
        path : array, shape (times,)
            The path values at `times`.

        Returns
        -------
        float
            I, or NaN if the path leaves `bounds`.
        """
        x = validate_finite_array("path", path, self.times.shape)
        residual = self.observation @ x - self.values
        return self.prior_potential(x) + 0.5 * (self.precision * residual @ residual + self.norm2(x))

    def gradient(self, path: Floats) -> Floats:
        """Return the gradient of I at `path`.

        Parameters
        ----------
        path : array, shape (times,)
            The path values at `times`.

        Returns
        -------
        array, shape (times - 1,)
            The derivative with respect to every path value except the first, which is fixed.
        """
        residual = self.observation @ path - self.values
        gradient = self.quadrature_weights * self.psi(path, nu=1) - compute_second_difference(path) / self.dt
        gradient += self.precision * (self.observation.T @ residual)
        gradient[-1] -= self.potential(path[-1], nu=1)
        return gradient[1:]

    def hessian(self, path: Floats) -> Hessian:
        """Return the Hessian of I at `path`.

        Parameters
        ----------
        path : array, shape (times,)
            The path values at `times`.

        Returns
        -------
        Hessian
            The `curvature` that F adds to the diagonal, and the `diagonal` and `off_diagonal` of the other
            terms, whose sum is positive definite.
        """
        curvature = self.quadrature_weights * self.psi(path, nu=2)
        curvature[-1] -= self.potential(path[-1], nu=2)
        return Hessian(curvature[1:], self._diagonal, self._off_diagonal)
