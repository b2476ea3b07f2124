"""The prior of a fit, and the conversion of θ to named parameters. Lengths are in cells and times in steps.

A *position* holds the free components of θ, with each α probit-transformed within its range. The prior on the
position is normal, with independent components. The data are divided by their typical change per step.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from smoothda._utils.arrays import Floats, Integers
from smoothda.gridded.vecchia import spectrum
from smoothda.gridded.vecchia.quadrature import build_quadrature
from smoothda.gridded.vecchia.spectrum import (
    ALPHA,
    PATTERN_ALPHA,
    THETA_SIZE_WITH_PATTERN,
    THETA_SIZE_WITHOUT_PATTERN,
)

#: For each component of the position: prior mean, prior sd, and maximum step of the optimiser.
_COMPONENT_SETTINGS = {
    spectrum.ALPHA: (0.0, 1.0, 0.8),
    spectrum.LOG_RANGE: (math.log(3), 1.5, 1.0),
    spectrum.LOG_VARIANCE: (-1.0, 4.0, 1.5),
    spectrum.LOG_DAMPING: (math.log(0.3), 1.5, 1.2),
    spectrum.LOG_DIFFUSION: (0.0, 1.3, 0.8),
    spectrum.ANISOTROPY_COS: (0.0, 0.7, 0.5),
    spectrum.ANISOTROPY_SIN: (0.0, 0.7, 0.5),
    spectrum.DRIFT_X: (0.0, 10.0, 1.0),
    spectrum.DRIFT_Y: (0.0, 10.0, 1.0),
    spectrum.LOG_NOISE_VARIANCE: (math.log(0.05), 3.0, 1.5),
    spectrum.PATTERN_ALPHA: (0.0, 1.0, 0.8),
    spectrum.PATTERN_LOG_RANGE: (math.log(3), 1.5, 1.0),
    spectrum.PATTERN_LOG_VARIANCE: (-1.0, 4.0, 2.0),
}
#: The lower bound allows a pattern that is white noise.
PATTERN_ALPHA_RANGE = (0.0, 4.0)
PARAMETER_NAMES = ("alpha", "rho0", "sigma2", "zeta", "rho1", "gamma", "psi", "mu1", "mu2", "tau2")
PATTERN_PARAMETER_NAMES = ("pattern_alpha", "pattern_range", "pattern_variance")
_EXTRA_NODE_COUNT = 3


@dataclass(frozen=True)
class UnconstrainedPrior:
    """The normal prior on the position. α is fixed if the ends of `alpha_range` are equal."""

    alpha_range: tuple[float, float]
    has_pattern: bool

    @property
    def theta_size(self) -> int:
        return THETA_SIZE_WITH_PATTERN if self.has_pattern else THETA_SIZE_WITHOUT_PATTERN

    @cached_property
    def free_indices(self) -> Integers:
        """The index in θ of each component of the position."""
        return np.arange(self.alpha_range[0] == self.alpha_range[1], self.theta_size)

    @cached_property
    def _component_settings(self) -> Floats:
        return np.array([_COMPONENT_SETTINGS[index] for index in self.free_indices]).T

    @property
    def mean(self) -> Floats:
        return self._component_settings[0]

    @property
    def sd(self) -> Floats:
        return self._component_settings[1]

    @property
    def max_steps(self) -> Floats:
        return self._component_settings[2]

    @cached_property
    def _bounds(self) -> dict[int, tuple[float, float]]:
        return {ALPHA: self.alpha_range} | ({PATTERN_ALPHA: PATTERN_ALPHA_RANGE} if self.has_pattern else {})

    def drop_pattern(self, position: Floats) -> tuple[UnconstrainedPrior, Floats]:
        """Return the prior and `position` without the components of the time-invariant pattern."""
        return replace(self, has_pattern=False), position[self.free_indices < THETA_SIZE_WITHOUT_PATTERN]

    def compute_log_density(self, position: Floats) -> float:
        z_scores = (position - self.mean) / self.sd
        return -0.5 * float(z_scores @ z_scores)

    def compute_theta(self, position: Floats) -> Floats:
        theta = np.zeros(self.theta_size)
        theta[self.free_indices] = position
        for index, (low, high) in self._bounds.items():
            theta[index] = low + (high - low) * ndtr(theta[index])
        return theta

    def compute_posterior_derivatives(
        self, position: Floats, gradient: Floats, information: Floats
    ) -> tuple[Floats, Floats]:
        """Return the log posterior's gradient and curvature in the position.

        `gradient` and `information` are those of the log-likelihood in θ.
        """
        widths = {index: high - low for index, (low, high) in self._bounds.items()}
        is_probit = np.isin(self.free_indices, list(widths))
        densities = np.exp(-(position**2) / 2) / math.sqrt(2 * math.pi)
        jacobian_diagonal = np.where(
            is_probit, densities * [widths.get(index, 1) for index in self.free_indices], 1
        )
        gradient = jacobian_diagonal * gradient[self.free_indices]
        # The second derivative of the probit transform limits the step where α approaches a bound.
        probit_curvature = np.maximum(is_probit * gradient * position, 0)
        curvature = (
            np.outer(jacobian_diagonal, jacobian_diagonal)
            * information[np.ix_(self.free_indices, self.free_indices)]
        )
        return gradient - (position - self.mean) / self.sd**2, curvature + np.diag(
            probit_curvature + self.sd**-2
        )


def _compute_anisotropy_angle(theta: Floats) -> float:
    """Return ψ as the direction of maximum diffusivity."""
    return math.atan2(theta[spectrum.ANISOTROPY_SIN], theta[spectrum.ANISOTROPY_COS]) / 2


class ParameterConverter:
    """A map from θ to the model's named free parameters, for cells with the given `jacobian`.

    Rotating ψ by π/2 and inverting γ gives the same Σ, so ψ is reported within π/4 of its value at
    `mode_theta`.
    """

    def __init__(self, prior: UnconstrainedPrior, mode_theta: Floats, jacobian: Floats) -> None:
        self._free_indices = prior.free_indices.tolist()
        self.names = tuple(
            (*PARAMETER_NAMES, *PATTERN_PARAMETER_NAMES)[index] for index in self._free_indices
        )
        self._angle_at_mode = _compute_anisotropy_angle(mode_theta)
        quadrature = build_quadrature((0, 0), extra_node_count=_EXTRA_NODE_COUNT)
        self._kappa1, self._kappa2, self._weights = quadrature.map_to_physical_space(jacobian)

    def __call__(self, theta: Floats) -> list[float]:
        forcing, _, pattern = spectrum.compute_spectra(theta, self._kappa1, self._kappa2)
        quarter_turns = round((_compute_anisotropy_angle(theta) - self._angle_at_mode) / (math.pi / 2))
        log_gamma = (-1) ** quarter_turns * math.hypot(
            theta[spectrum.ANISOTROPY_COS], theta[spectrum.ANISOTROPY_SIN]
        )
        parameters = [
            theta[ALPHA],
            math.exp(theta[spectrum.LOG_RANGE]),
            self._weights @ forcing,
            math.exp(theta[spectrum.LOG_DAMPING]),
            math.exp(theta[spectrum.LOG_DIFFUSION] + log_gamma / 2),
            math.exp(log_gamma),
            _compute_anisotropy_angle(theta) - quarter_turns * math.pi / 2,
            theta[spectrum.DRIFT_X],
            theta[spectrum.DRIFT_Y],
            math.exp(theta[spectrum.LOG_NOISE_VARIANCE]),
        ]
        if len(theta) == THETA_SIZE_WITH_PATTERN:
            parameters += [
                theta[PATTERN_ALPHA],
                math.exp(theta[spectrum.PATTERN_LOG_RANGE]),
                self._weights @ pattern,
            ]
        return [parameters[index] for index in self._free_indices]
