"""The linear SPDE of Robinson, Grooms and Kleiber on a circle of length 2π, with exact steps.

    du = (-b - c ∂ₓ + ν ∂ₓ²) u dt + dF,    u = Σ û_k exp(ikx) over ±k

Each û_k is an Ornstein-Uhlenbeck process whose forcing has variance 1/(1 + |k|) per unit time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from smoothda._utils.arrays import (
    GIB,
    Complexes,
    Floats,
    Integers,
    check_memory,
    validate_finite_array,
    validate_integer,
    validate_positive,
)
from smoothda._utils.jit import compile_cached, multiply_complex
from smoothda._utils.normals import draw_standard_normals

MAX_MATRIX_BYTES = 2 * GIB
_MIN_PROPAGATOR_MAGNITUDE = 1e-16  # a propagator of smaller magnitude is set to 0, making the mode memoryless


class _ModeParameters(NamedTuple):
    wavenumbers: Integers
    propagator: Complexes
    variance: Floats  # the stationary E|û_k|²


def _merge_memoryless_modes(modes: _ModeParameters, resolution: int) -> _ModeParameters:
    """Merge the memoryless modes into one mode per alias class on `resolution` points. Keep the others."""
    k = modes.wavenumbers
    has_memory = modes.propagator != 0
    alias_indices = np.minimum(k % resolution, -k % resolution)
    class_variances = np.bincount(alias_indices[~has_memory], modes.variance[~has_memory])
    class_wavenumbers = np.flatnonzero(class_variances)
    return _ModeParameters(
        np.concatenate([k[has_memory], class_wavenumbers]),
        np.concatenate([modes.propagator[has_memory], np.zeros(len(class_wavenumbers))]),
        np.concatenate([modes.variance[has_memory], class_variances[class_wavenumbers]]),
    )


@compile_cached
def _propagate_modes(normals: Complexes, modes: Complexes, propagator: Complexes, sd: Floats) -> Complexes:
    """Return propagator · modes + sd · normals, overwriting `normals`."""
    for i in range(len(modes)):
        for k in range(len(sd)):
            normals[i, k] = multiply_complex(propagator[k], modes[i, k]) + multiply_complex(
                sd[k], normals[i, k]
            )
    return normals


@compile_cached
def _sum_aliased_modes(modes: Complexes, alias_indices: Integers, point_count: int) -> Complexes:
    """Return the sum of the modes in each alias class on a grid of `point_count` points."""
    sums = np.zeros((len(modes), point_count), np.complex128)
    for i in range(len(modes)):
        for k, alias_index in enumerate(alias_indices):
            sums[i, alias_index] += modes[i, k]
    return sums


def _draw_complex_normals(generator: np.random.Generator, shape: tuple[int, ...]) -> Complexes:
    return draw_standard_normals(generator, 2 * math.prod(shape)).view(complex).reshape(shape)


class LinearSPDE:
    """The SPDE as a state-space model for the filters, observed at uniformly spaced points.

    A state interleaves Re û_k and Im û_k for each of `wavenumbers`. The methods `initial`, `propagate`,
    `observe`, `drift` and `cross_covariance` are those of `smoothda.filters.LinearGaussian`.

    Parameters
    ----------
    modes : int
        The spectral truncation: the wavenumbers |k| < modes/2 are retained.
    observations : int
        The number of observation points, which are stored in the attribute `points`.
    dt : float
        The time between observations.
    damping, speed, diffusivity : float
        The coefficients b, c and ν.
    force_mean : bool
        Whether the mode k = 0 is forced too. Otherwise it is zero.
    resolution : int, optional
        A multiple of `observations`. The modes that decorrelate within one step are then merged into one
        mode per alias class. The field's distribution on `resolution` uniformly spaced points is unchanged.
    """

    def __init__(
        self,
        modes: int = 2048,
        observations: int = 64,
        dt: float = 0.04,
        damping: float = 1.0,
        speed: float = 2 * np.pi,
        diffusivity: float = 1 / 9,
        force_mean: bool = False,
        resolution: int | None = None,
    ) -> None:
        entry_count = validate_integer("modes", modes, minimum=4) * validate_integer(
            "observations", observations
        )
        check_memory(
            "the observation matrix",
            entry_count,
            MAX_MATRIX_BYTES,
            f"reduce modes = {modes} or observations = {observations}",
        )
        k = np.arange(0 if force_mean else 1, (modes + 1) // 2)
        decay_rates = (
            validate_positive("damping", damping) + validate_positive("diffusivity", diffusivity) * k**2
        )
        frequencies = validate_finite_array("speed", speed, ()) * k
        propagator = np.exp(-(decay_rates + 1j * frequencies) * validate_positive("dt", dt))
        propagator[np.abs(propagator) < _MIN_PROPAGATOR_MAGNITUDE] = 0
        # The field is 2 Re Σ over k ≥ 0, so the real mode k = 0 is stored with half its variance.
        forcing_variance = np.where(k == 0, 0.5, 1) / (1 + k)
        mode_parameters = _ModeParameters(k, propagator, forcing_variance / (2 * decay_rates))
        if resolution is not None:
            if validate_integer("resolution", resolution) % observations:
                raise ValueError(
                    f"resolution must be a multiple of observations = {observations}, got {resolution}"
                )
            mode_parameters = _merge_memoryless_modes(mode_parameters, resolution)
        self.wavenumbers, self.propagator, self.variance = mode_parameters
        self.innovation = self.variance * (1 - np.abs(self.propagator) ** 2)
        self.points = 2 * np.pi * np.arange(observations) / observations
        self._alias_indices = self.wavenumbers % observations

    def evaluation(self, points: ArrayLike) -> Floats:
        """Return the matrix that maps states to field values at `points`.

        Parameters
        ----------
        points : array, shape (points,)
            The coordinates at which the field is evaluated.

        Returns
        -------
        array, shape (state, points)
        """
        phases = np.outer(validate_finite_array("points", points, (None,)), self.wavenumbers)
        # As floats, 2 exp(-ikx) is the pair (2 cos kx, -2 sin kx) that Re û and Im û multiply.
        return np.ascontiguousarray((2 * np.exp(-1j * phases)).view(float).T)

    def initial(self, generator: np.random.Generator, count: int) -> Floats:
        """Draw `count` states from the stationary distribution."""
        normals = _draw_complex_normals(generator, (count, len(self.variance)))
        return (np.sqrt(self.variance / 2) * normals).view(float)

    def drift(self, particles: Floats) -> Floats:
        """Return the conditional mean of each particle's next state."""
        return (self._convert_to_modes(particles) * self.propagator).view(float)

    def propagate(self, generator: np.random.Generator, particles: Floats) -> Floats:
        """Draw the next state of each particle."""
        sd = np.sqrt(self.innovation / 2)
        modes = self._convert_to_modes(particles)
        return _propagate_modes(
            _draw_complex_normals(generator, modes.shape), modes, self.propagator, sd
        ).view(float)

    def observe(self, particles: Floats) -> Floats:
        """Return each particle's field values at `points`."""
        alias_sums = _sum_aliased_modes(
            self._convert_to_modes(np.reshape(particles, (-1, np.shape(particles)[-1]))),
            self._alias_indices,
            len(self.points),
        )
        field = 2 * fft.ifft(alias_sums, norm="forward", overwrite_x=True).real
        return field.reshape(*np.shape(particles)[:-1], -1)

    def cross_covariance(self) -> Floats:
        """Return HQ, the observation matrix times the process noise covariance."""
        return self.evaluation(self.points).T * np.repeat(self.innovation / 2, 2)

    def _convert_to_modes(self, particles: Floats) -> Complexes:
        state_size = 2 * len(self.variance)
        if np.ndim(particles) != 2 or particles.shape[1] != state_size:
            raise ValueError(f"particles must have shape (any, {state_size}), got {np.shape(particles)}")
        return np.ascontiguousarray(particles, dtype=float).view(complex)
