"""The stochastic advection-diffusion equation on a torus, with Whittle-Matérn forcing of free smoothness.

    dξ = (-μ·∇ξ + ∇·Σ∇ξ - ζξ) dt + dW,    y_t = ξ_t + N(0, τ²I)

This is section 2.3 of Simandoux, Kantas and Crisan. `spectrum` defines each Fourier mode's dynamics.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from smoothda._utils.arrays import (
    Complexes,
    Floats,
    validate_finite_array,
    validate_integer,
    validate_positive,
)
from smoothda._utils.normals import draw_standard_normals
from smoothda.models.advection_diffusion import modal, spectrum

MAX_VALUE_COUNT = 2**27


class Gaussian(NamedTuple):
    """The marginal mean and variance of a field in each cell."""

    mean: Floats  # (time, x1, x2)
    variance: Floats  # (time,), because it is the same in every cell


class AdvectionDiffusion:
    """The model on a periodic grid, with a time step of 1. Fields are y[t, i, j].

    Methods take ten parameters by name:

    alpha, rho0, sigma2
        The smoothness, range and variance rate of the forcing.
    zeta
        The damping rate.
    rho1, gamma, psi
        The diffusivity is ρ1² along the angle ψ from the first axis, and ρ1²/γ² perpendicular to it.
    mu1, mu2
        The drift in torus side lengths per step, so it has period 1.
    tau2
        The variance of the observation errors.

    Parameters
    ----------
    n : int or (int, int)
        The number of cells along each side.
    lengths : (float, float)
        The side lengths of the torus, in the unit of ρ0 and ρ1.
    stationary : bool
        Whether the initial state has the stationary distribution. Otherwise the state has variance Q one step
        before the first time, as in spate.
    """

    def __init__(
        self, n: int | tuple[int, int], lengths: ArrayLike = (1, 1), stationary: bool = False
    ) -> None:
        cell_counts = tuple(n) if isinstance(n, tuple | list) else (n, n)
        if len(cell_counts) != 2:
            raise ValueError(f"n must be an integer or a pair of integers, got {n!r}")
        self.shape = (
            validate_integer("n", cell_counts[0], minimum=2),
            validate_integer("n", cell_counts[1], minimum=2),
        )
        self._check_value_count(1)
        lengths = np.array(
            [
                validate_positive("lengths", length)
                for length in validate_finite_array("lengths", lengths, (2,))
            ]
        )
        self.modes = spectrum.build_torus_modes(self.shape, lengths, bool(stationary))

    def simulate(
        self, times: int, generator: np.random.Generator, **parameters: float
    ) -> tuple[Floats, Floats]:
        """Draw a field and its observations.

        Parameters
        ----------
        times : int
            The number of time steps.
        generator : numpy.random.Generator
            The random number generator.
        **parameters : float
            The ten model parameters.

        Returns
        -------
        field, y : array, shape (times, n1, n2)
        """
        self._check_value_count(validate_integer("times", times))
        return self.simulate_from_dynamics(self.compute_dynamics(**parameters), times, generator)

    def simulate_from_dynamics(
        self, dynamics: modal.ModeDynamics, time_count: int, generator: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Draw a field and its observations from the given per-mode `dynamics`."""
        normals = draw_standard_normals(generator, 2 * time_count * math.prod(self.shape))
        process_noise, observation_noise = normals.reshape(2, time_count, *self.shape)
        path = self.transform_to_modes(process_noise)
        path[0] *= np.sqrt(dynamics.initial_variance)
        path[1:] *= np.sqrt(dynamics.process_variance)
        for t in range(1, time_count):
            path[t] += dynamics.propagator * path[t - 1]
        field = self.transform_to_grid(path)
        return field, field + math.sqrt(dynamics.noise_variance) * observation_noise

    def likelihood(self, y: ArrayLike) -> Callable[..., float]:
        """Return the Kalman marginal log-likelihood function of the data `y`.

        Parameters
        ----------
        y : array, shape (times, n1, n2)
            Complete observations.

        Returns
        -------
        callable
            A function of the ten parameters, passed as keyword arguments.
        """
        series = modal.split_into_blocks(self.transform(y), self.modes.weights)

        def compute_log_likelihood(**parameters: float) -> float:
            return spectrum.compute_marginal_log_likelihood(
                self.modes, series, spectrum.build_parameter_vector(parameters)
            )

        return compute_log_likelihood

    def filter(self, y: ArrayLike, **parameters: float) -> Gaussian:
        """Return the distribution of the field at each time, given the data up to that time.

        Parameters
        ----------
        y : array, shape (times, n1, n2)
            Complete observations.
        **parameters : float
            The ten model parameters.

        Returns
        -------
        Gaussian
            `mean` (times, n1, n2) and `variance` (times,).
        """
        return self._compute_grid_moments(
            *modal.filter_modes(self.compute_dynamics(**parameters), self.transform(y))
        )

    def smooth(self, y: ArrayLike, **parameters: float) -> Gaussian:
        """Return the distribution of the field at each time, given all the data.

        Parameters
        ----------
        y : array, shape (times, n1, n2)
            Complete observations.
        **parameters : float
            The ten model parameters.

        Returns
        -------
        Gaussian
            `mean` (times, n1, n2) and `variance` (times,).
        """
        return self._compute_grid_moments(
            *modal.smooth_modes(self.compute_dynamics(**parameters), self.transform(y))
        )

    def draw_path(self, y: ArrayLike, generator: np.random.Generator, **parameters: float) -> Floats:
        """Draw the field given all the data, by forward filtering and backward sampling.

        Parameters
        ----------
        y : array, shape (times, n1, n2)
            Complete observations.
        generator : numpy.random.Generator
            The random number generator.
        **parameters : float
            The ten model parameters.

        Returns
        -------
        array, shape (times, n1, n2)
        """
        data_modes = self.transform(y)
        # The path is drawn from its last time to its first.
        white_noise = self.transform_to_modes(generator.standard_normal((len(data_modes), *self.shape)))[::-1]
        return self.transform_to_grid(
            modal.draw_mode_path(self.compute_dynamics(**parameters), data_modes, white_noise)
        )

    def forecast(self, y: ArrayLike, steps: int, **parameters: float) -> Gaussian:
        """Return the distribution of the field after the last time.

        Add τ² to its variance to obtain the variance of the observations.

        Parameters
        ----------
        y : array, shape (times, n1, n2)
            Complete observations.
        steps : int
            The number of time steps to forecast.
        **parameters : float
            The ten model parameters.

        Returns
        -------
        Gaussian
            `mean` (steps, n1, n2) and `variance` (steps,).
        """
        self._check_value_count(validate_integer("steps", steps))
        dynamics = self.compute_dynamics(**parameters)
        data_modes = self.transform(y)
        if not len(data_modes):
            raise ValueError(f"y must contain at least one time to forecast from, got shape {np.shape(y)}")
        filtered_means, filtered_variances = modal.filter_modes(dynamics, data_modes)
        means = [filtered_means[-1]]
        variances = [filtered_variances[-1]]
        for _ in range(steps):
            means.append(dynamics.propagator * means[-1])
            variances.append(np.abs(dynamics.propagator) ** 2 * variances[-1] + dynamics.process_variance)
        return self._compute_grid_moments(np.array(means[1:]), np.array(variances[1:]))

    def transform(self, y: ArrayLike) -> Complexes:
        """Return the orthonormal Fourier transform of `y` at each time.

        Parameters
        ----------
        y : array, shape (times, n1, n2)
            Complete observations.

        Returns
        -------
        complex array, shape (times, modes)
            The entries of the real FFT, flattened.
        """
        self._check_value_count(len(np.atleast_1d(y)))
        return self.transform_to_modes(
            validate_finite_array("y", np.ma.filled(y, np.nan), (None, *self.shape))
        )

    def _check_value_count(self, time_count: int) -> None:
        if time_count * math.prod(self.shape) > MAX_VALUE_COUNT:
            raise ValueError(
                f"{time_count} times of grid shape {self.shape} exceed the limit of {MAX_VALUE_COUNT} values"
            )

    def compute_dynamics(self, **parameters: float) -> modal.ModeDynamics:
        return spectrum.compute_mode_dynamics(self.modes, spectrum.build_parameter_vector(parameters))

    def transform_to_modes(self, fields: Floats) -> Complexes:
        return fft.rfft2(fields, norm="ortho").reshape(*fields.shape[:-2], len(self.modes.weights))

    def transform_to_grid(self, modes: Complexes) -> Floats:
        return fft.irfft2(modes.reshape(*modes.shape[:-1], self.shape[0], -1), self.shape, norm="ortho")

    def _compute_grid_moments(self, means: Complexes, variances: Floats) -> Gaussian:
        return Gaussian(self.transform_to_grid(means), variances @ self.modes.weights / math.prod(self.shape))
