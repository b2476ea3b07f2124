"""The posterior of the advection-diffusion parameters on a complete torus, with the field integrated out."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, ndimage
lazy from scipy.optimize import minimize

from smoothda._utils.arrays import Complexes, Floats, Integers, validate_positive
from smoothda._utils.jit import compile_cached
from smoothda._utils.stream import RandomStream
from smoothda.models.advection_diffusion.modal import BlockedSeries, split_into_blocks
from smoothda.models.advection_diffusion.model import AdvectionDiffusion
from smoothda.models.advection_diffusion.spectrum import (
    ALPHA,
    GAMMA,
    MU1,
    MU2,
    PARAMETER_NAMES,
    PSI,
    RHO0,
    RHO1,
    FourierModes,
    build_parameter_vector,
    compute_marginal_log_likelihood,
)
from smoothda.spde.hyperpriors import (
    ALPHA_MIN,
    PUBLISHED_INITIAL_VALUES,
    RHO0_MIN,
    Hyperpriors,
    compute_log_hyperprior,
    convert_to_parameter,
    convert_to_position,
)

_MAX_FIXED_ALPHA = 10
#: The edge lengths of the initial Nelder-Mead simplex, in sampler coordinates.
_SIMPLEX_EDGE_LENGTHS = dict.fromkeys(PARAMETER_NAMES, 0.5) | {
    "alpha": 0.3,
    "gamma": 0.3,
    "psi": 0.3,
    "mu1": 0.02,
    "mu2": 0.02,
}
_DRIFT_CANDIDATE_COUNT = 2
#: The initial values that are combined with each drift: ψ as a fraction of its range, and ρ1.
_DIFFUSION_CANDIDATES = ((0.25, 0.1), (0.75, 0.02))
_INITIAL_RHO0 = 0.1
_INITIAL_GAMMA = 1.2  # at 1 the angle has no effect, and rounding would decide the tie
_MAX_COARSE_EVALUATIONS = 400
_MAX_EVALUATIONS = 1500
_MAX_COST = 1e300
_START_DISPERSION = 3  # spread of the chains' initial positions, in conditional sd
_MAX_START_ATTEMPTS = 1000


class DensityMaximum(NamedTuple):
    """A local maximiser of the log posterior density."""

    log_density: float
    position: Floats


@compile_cached
def _convert_to_theta(position: Floats, free_indices: Integers, centre: Floats) -> Floats:
    """Return all ten parameters. The drift in `position` is wrapped in place to within ½ of `centre`."""
    theta = centre.copy()
    for i, index in enumerate(free_indices):
        if index in (MU1, MU2):
            position[i] -= np.rint(position[i] - centre[index])
            theta[index] = position[i] - np.rint(position[i])
        else:
            theta[index] = convert_to_parameter(index, position[i])
    return theta


@compile_cached
def _compute_log_prior(
    position: Floats, free_indices: Integers, centre: Floats, hyperprior_values: tuple
) -> tuple[Floats, float]:
    theta = _convert_to_theta(position, free_indices, centre)
    log_prior = 0.0
    for i, index in enumerate(free_indices):
        log_prior += compute_log_hyperprior(index, theta, position[i], Hyperpriors(*hyperprior_values))
    return theta, log_prior


@compile_cached
def _compute_log_posterior(
    position: Floats,
    series: tuple,
    free_indices: Integers,
    centre: Floats,
    hyperprior_values: tuple,
    modes: tuple,
) -> float:
    # Numba unboxes plain tuples several times faster than named tuples.
    theta, log_prior = _compute_log_prior(position, free_indices, centre, hyperprior_values)
    if not log_prior > -math.inf:
        return -math.inf
    return log_prior + compute_marginal_log_likelihood(FourierModes(*modes), BlockedSeries(*series), theta)


def estimate_drift_candidates(model: AdvectionDiffusion, data: Complexes) -> Floats:
    """Return the shifts at the highest local maxima of the coherence between successive fields."""
    modes = model.modes
    cross_spectrum = (data[1:] * data[:-1].conj()).sum(axis=0)
    power = (np.abs(data) ** 2).sum(axis=0)
    coherence = cross_spectrum / np.maximum(power, np.finfo(float).tiny)

    # The mean squared coherence in a band of |k| separates autocorrelated modes from white noise.
    band_indices = (np.sqrt(modes.k1**2 + modes.k2**2) // np.sqrt(modes.squared_wavenumbers[1])).astype(int)
    excess_coherence = np.abs(coherence) ** 2 - 1 / max(len(data), 1)
    mean_excess = np.bincount(band_indices, excess_coherence) / np.maximum(np.bincount(band_indices), 1)
    weights = np.maximum(mean_excess[band_indices], 0) * modes.weights

    padded_shape = 2 * np.array(model.shape)  # shifts are resolved to half a cell
    spectrum = np.zeros(padded_shape, dtype=complex)
    np.add.at(spectrum, (modes.phase_indices1, modes.phase_indices2), coherence * weights)
    correlation = fft.ifft2(spectrum).real
    is_local_maximum = correlation == ndimage.maximum_filter(correlation, size=3, mode="wrap")
    top_indices = np.argsort(-correlation[is_local_maximum], kind="stable")[:_DRIFT_CANDIDATE_COUNT]
    shifts = np.argwhere(is_local_maximum)[top_indices] / padded_shape
    return shifts - np.rint(shifts)


class ParameterPosterior:
    """The marginal posterior of the SPDE parameters, as a target for `smoothda.mcmc.AdaptiveMetropolis`.

    Chains start at random positions around the highest mode from a multistart search over drifts and angles.

    Parameters
    ----------
    model : AdvectionDiffusion
        The model, which defines the periodic grid.
    y : array, shape (times, n1, n2)
        Complete observations.
    fixed : mapping, optional
        The values of the fixed parameters, by name. The free parameters are listed in the attribute `names`.
    hyperpriors : Hyperpriors, optional
        The hyperprior parameters. The defaults are those of the paper.
    """

    def __init__(
        self,
        model: AdvectionDiffusion,
        y: ArrayLike,
        fixed: Mapping[str, float] | None = None,
        hyperpriors: Hyperpriors | None = None,
    ) -> None:
        fixed = dict(fixed or {})
        self.model = model
        self.data = model.transform(y)
        self._series = tuple(split_into_blocks(self.data, model.modes.weights))
        self._centre = build_parameter_vector(PUBLISHED_INITIAL_VALUES | fixed)
        self.names = tuple(name for name in PARAMETER_NAMES if name not in fixed)
        if not self.names:
            raise ValueError(f"fixed must leave at least one parameter free, got {fixed}")
        if "rho0" in self.names and not ALPHA_MIN < self._centre[ALPHA] < _MAX_FIXED_ALPHA:
            raise ValueError(f"alpha must lie between 1 and 10 while rho0 is free, got {fixed['alpha']}")
        self.free_indices = np.array([PARAMETER_NAMES.index(name) for name in self.names])
        self.hyperpriors = hyperpriors or Hyperpriors()
        for name in ("shape", "scale", "rho1_max"):
            validate_positive(name, getattr(self.hyperpriors, name))
        self._hyperprior_values = tuple(map(float, self.hyperpriors))
        self._modes = tuple(model.modes)
        self.settings: dict[str, Any] = {"fixed": fixed, "hyperpriors": self.hyperpriors._asdict()}

    def log_density(self, position: Floats) -> float:
        """Return the log posterior density, up to a constant. The drift in `position` is wrapped in place."""
        return _compute_log_posterior(
            position, self._series, self.free_indices, self._centre, self._hyperprior_values, self._modes
        )

    def compute_log_prior(self, position: Floats) -> tuple[Floats, float]:
        """Return all ten parameters, and the hyperprior term of `log_density`."""
        return _compute_log_prior(position, self.free_indices, self._centre, self._hyperprior_values)

    def values(self, position: Floats) -> Sequence[float]:
        """Return the free parameters, in the order of `names`."""
        return _convert_to_theta(position.copy(), self.free_indices, self._centre)[self.free_indices].tolist()

    def parameters(self, position: Floats) -> dict[str, float]:
        """Convert a chain's state to model parameters.

        Parameters
        ----------
        position : array, shape (free parameters,)
            A row of a result's `field/states`.

        Returns
        -------
        dict
            All ten parameters by name, as the model's methods take them.
        """
        theta = _convert_to_theta(position.copy(), self.free_indices, self._centre)
        return dict(zip(PARAMETER_NAMES, theta.tolist(), strict=True))

    def compute_position(self, theta: Floats) -> Floats:
        """Return the free entries of the parameter vector `theta` in sampler coordinates."""
        return np.array([convert_to_position(index, theta[index]) for index in self.free_indices.tolist()])

    def maximise_density(self, start: Floats, max_evaluations: int = _MAX_EVALUATIONS) -> DensityMaximum:
        """Maximise the log density from `start` by the Nelder-Mead method.

        The method only compares values, so its iterates are the same on every processor.
        """

        def compute_cost(position: Floats) -> float:
            value = self.log_density(position.copy())
            return -value if value > -_MAX_COST else _MAX_COST

        simplex_edges = np.diag([_SIMPLEX_EDGE_LENGTHS[name] for name in self.names])
        options = {
            "initial_simplex": np.vstack([start, start + simplex_edges]),
            "maxfev": max_evaluations,
            "fatol": 0.05,
            "xatol": 10,  # large, so that only `fatol` determines convergence
            "adaptive": True,
        }
        result = minimize(compute_cost, start, method="Nelder-Mead", options=options)
        return DensityMaximum(-result.fun, result.x)

    def centre_drift_interval(self, position: Floats) -> None:
        """Centre the drift's wrapping interval on `position`, so that nearby chains do not wrap around."""
        for i, index in enumerate(self.free_indices):
            if index in (MU1, MU2):
                self._centre[index] = position[i]

    def find_highest_mode(self) -> DensityMaximum:
        """Return the highest mode that is reached from several initial drifts and angles."""
        hyperpriors = self.hyperpriors
        coarse_maxima = []
        for drift in estimate_drift_candidates(self.model, self.data):
            for psi_fraction, rho1 in _DIFFUSION_CANDIDATES:
                theta = self._centre.copy()
                theta[RHO0] = min(_INITIAL_RHO0, RHO0_MIN + 1 / theta[ALPHA] ** 2)
                theta[RHO1] = min(rho1, hyperpriors.rho1_max / 2)
                theta[GAMMA] = _INITIAL_GAMMA
                theta[PSI] = (1 - psi_fraction) * hyperpriors.psi_min + psi_fraction * hyperpriors.psi_max
                theta[MU1], theta[MU2] = drift
                coarse_maxima.append(
                    self.maximise_density(self.compute_position(theta), _MAX_COARSE_EVALUATIONS)
                )
        best_maximum = max(coarse_maxima, key=lambda maximum: maximum.log_density)
        # Restart once, because the simplex can degenerate before it reaches the mode.
        return self.maximise_density(self.maximise_density(best_maximum.position).position)

    @cached_property
    def mode(self) -> Floats:
        """The position of the highest mode. The first access centres the drift's wrapping interval on it."""
        position = self.find_highest_mode().position
        self.centre_drift_interval(position)
        return position

    def conditional_sd(self, position: Floats) -> Floats:
        """Return, for each axis, the largest power-of-two step that lowers the log density by less than 1."""
        central_log_density = self.log_density(position.copy())

        def find_axis_width(axis: Floats) -> float:
            for width in 2.0 ** -np.arange(1, 16):
                neighbour_log_density = max(
                    self.log_density(position + width * axis), self.log_density(position - width * axis)
                )
                if neighbour_log_density > central_log_density - 1:
                    break
            return width

        return np.array([find_axis_width(axis) for axis in np.eye(len(position))])

    def start(self, stream: RandomStream) -> tuple[Floats, Floats]:
        """Return a random position of positive density, and an approximate sd for each coordinate."""
        sd = self.conditional_sd(self.mode)
        for _ in range(_MAX_START_ATTEMPTS):
            position = self.mode + _START_DISPERSION * sd * stream.draw_normals(len(sd))
            if math.isfinite(self.log_density(position)):
                return position, sd
        raise FloatingPointError(
            f"no position of positive density in {_MAX_START_ATTEMPTS} attempts: rescale y to order 1"
        )
