"""An inexpensive surrogate for the Vecchia posterior, which is the target of the MCMC chains.

The Laplace approximation is quadratic in θ, but the log-likelihood has curved ridges and plateaus. It is much
closer to quadratic in the *features* φ(θ): for each wavenumber, the variances and forecast weights that the
data determine directly. Within the tangent plane of the features at the mode, the surrogate has the gradient
and Fisher information of the Vecchia likelihood. Orthogonal to that plane it has the Whittle information.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.jit import compile_cached, multiply_complex
from smoothda._utils.stream import RandomStream
from smoothda.gridded.inference.fisher_scoring import ScoringIterate
from smoothda.gridded.inference.parameters import ParameterConverter
from smoothda.gridded.vecchia.quadrature import build_quadrature
from smoothda.gridded.vecchia.spectrum import DRIFT_X, DRIFT_Y, LOG_NOISE_VARIANCE, compute_spectra

#: The name of the last quantity that the chains record.
MEAN_INFLATION = "mean_inflation"
_EXTRA_NODE_COUNT = 2
_FINITE_DIFFERENCE_STEP = 1e-5
#: θ is appended to the features with this weight, so that their Jacobian has full rank.
_THETA_FEATURE_WEIGHT = 0.02
_MAX_AXIS_LENGTH = 8.0  # of the posterior in the sampling coordinates, in conditional sd
_INITIAL_DISPERSION = 1.5  # of the chains' initial states, in posterior sd

# Row indices in the result of `_compute_spectral_statistics`.
_INNOVATION_ROW, _TOTAL_VARIANCE_ROW, _TIME_MEAN_ROW, _FIRST_WEIGHT_ROW = range(4)
_ROW_COUNT = _FIRST_WEIGHT_ROW + 4


@compile_cached
def _compute_spectral_statistics(
    theta: Floats, kappa1: Floats, kappa2: Floats, cell_density: float, time_count: int
) -> Floats:
    """Return a column of statistics per wavenumber.

    The rows are the variances of an innovation, of an observation and of the time mean, followed by the real
    and imaginary parts of the forecast weights at lags 1 and 2.
    """
    forcing, decay_rate, pattern = compute_spectra(theta, kappa1, kappa2)
    noise_variance = math.exp(theta[LOG_NOISE_VARIANCE])
    statistics = np.empty((_ROW_COUNT, len(decay_rate)))
    for k in range(len(decay_rate)):
        decay = math.exp(-decay_rate[k])
        dissipated_fraction = -math.expm1(-2 * decay_rate[k])
        stationary_variance = cell_density * forcing[k] / (2 * decay_rate[k])
        process_variance = stationary_variance * dissipated_fraction
        # The forecast variance of the steady-state Kalman filter solves a scalar Riccati equation.
        linear_coefficient = process_variance - noise_variance * dissipated_fraction
        forecast_variance = (
            linear_coefficient + math.sqrt(linear_coefficient**2 + 4 * process_variance * noise_variance)
        ) / 2
        kalman_gain = forecast_variance / (forecast_variance + noise_variance)
        phase = kappa1[k] * theta[DRIFT_X] + kappa2[k] * theta[DRIFT_Y]
        transition = multiply_complex(decay, complex(math.cos(phase), math.sin(phase)))
        lag1_weight = multiply_complex(transition, kalman_gain)
        lag2_weight = multiply_complex(multiply_complex(lag1_weight, transition), 1 - kalman_gain)
        long_run_variance = process_variance / (
            (1 - transition.real) ** 2 + transition.imag**2 + dissipated_fraction / time_count
        )
        statistics[_INNOVATION_ROW, k] = forecast_variance + noise_variance
        statistics[_TOTAL_VARIANCE_ROW, k] = stationary_variance + noise_variance
        statistics[_TIME_MEAN_ROW, k] = (
            cell_density * pattern[k] + (long_run_variance + noise_variance) / time_count
        )
        statistics[_FIRST_WEIGHT_ROW, k] = lag1_weight.real
        statistics[_FIRST_WEIGHT_ROW + 1, k] = lag1_weight.imag
        statistics[_FIRST_WEIGHT_ROW + 2, k] = lag2_weight.real
        statistics[_FIRST_WEIGHT_ROW + 3, k] = lag2_weight.imag
    return statistics


class SpectralFeatures:
    """The map from θ to φ(θ) - φ(`mode_theta`), scaled so that the Whittle information is the identity."""

    def __init__(
        self, mode_theta: Floats, jacobian: Floats, shape: tuple[int, int, int], observation_count: int
    ) -> None:
        quadrature = build_quadrature((0, 0), extra_node_count=_EXTRA_NODE_COUNT)
        kappa1, kappa2, _ = quadrature.map_to_physical_space(jacobian)
        time_count = shape[0]
        self._fixed_arguments = kappa1, kappa2, 1 / abs(float(np.linalg.det(jacobian))), time_count
        self._mode_theta = mode_theta
        self._mode_statistics = _compute_spectral_statistics(mode_theta, *self._fixed_arguments)
        counts_per_node = observation_count * quadrature.weights
        self._scales = np.empty_like(self._mode_statistics)
        self._scales[_INNOVATION_ROW] = 3 * np.sqrt(counts_per_node / 2)
        self._scales[[_TOTAL_VARIANCE_ROW, _TIME_MEAN_ROW]] = 3 * np.sqrt(counts_per_node / (2 * time_count))
        self._scales[_FIRST_WEIGHT_ROW:] = np.sqrt(
            counts_per_node
            * self._mode_statistics[_TOTAL_VARIANCE_ROW]
            / self._mode_statistics[_INNOVATION_ROW]
        )
        # Spectral window of the mean over the whole grid.
        squared_phases = np.add.outer(
            (quadrature.k1 * shape[1]) ** 2, (quadrature.k2 * shape[2]) ** 2
        ).ravel()
        self._spectral_window = quadrature.weights * np.exp(-squared_phases / 12)

    def __call__(self, theta: Floats) -> Floats:
        features = _compute_spectral_statistics(theta, *self._fixed_arguments)
        # The log-likelihood of a variance v is nearly quadratic in v^-⅓.
        features[:_FIRST_WEIGHT_ROW] = (
            np.cbrt(self._mode_statistics[:_FIRST_WEIGHT_ROW] / features[:_FIRST_WEIGHT_ROW]) - 1
        )
        features[_FIRST_WEIGHT_ROW:] -= self._mode_statistics[_FIRST_WEIGHT_ROW:]
        features *= self._scales
        return np.concatenate([features.ravel(), _THETA_FEATURE_WEIGHT * (theta - self._mode_theta)])

    def compute_mean_inflation(self, theta: Floats) -> float:
        """Return the sd of the data's overall mean at `theta`, divided by that at the mode."""
        variances = _compute_spectral_statistics(theta, *self._fixed_arguments)[_TIME_MEAN_ROW]
        return math.sqrt(
            self._spectral_window
            @ variances
            / (self._spectral_window @ self._mode_statistics[_TIME_MEAN_ROW])
        )


class VecchiaSurrogate:
    """A target for `Independence`, from the likelihood's `gradient` and `information` at `mode_iterate`.

    The `position` argument of the target's methods is in *sampling coordinates*, an affine transform of the
    prior's position whose origin is the mode.
    """

    def __init__(
        self,
        mode_iterate: ScoringIterate,
        gradient: Floats,
        information: Floats,
        features: SpectralFeatures,
        converter: ParameterConverter,
    ) -> None:
        self._mode_iterate = mode_iterate
        self._features = features
        self._converter = converter
        self.names = (*converter.names, MEAN_INFLATION)
        self.settings: dict[str, Any] = {}

        steps = _FINITE_DIFFERENCE_STEP * np.eye(len(gradient))
        tangents = [
            (features(mode_iterate.theta + step) - features(mode_iterate.theta - step))
            / (2 * _FINITE_DIFFERENCE_STEP)
            for step in steps
        ]
        q, r = np.linalg.qr(np.transpose(tangents))
        r_inverse = np.linalg.inv(r)
        self._tangent_basis = np.ascontiguousarray(q.T)
        self._tangent_gradient = r_inverse.T @ gradient
        self._tangent_curvature = (
            r_inverse.T @ (information + _THETA_FEATURE_WEIGHT**2 * np.eye(len(gradient))) @ r_inverse
        )
        self._orthogonal_curvature = float(np.median(np.linalg.eigvalsh(self._tangent_curvature)))

        # The sampling coordinates keep the posterior's principal axes, but cap their lengths.
        _, precision = mode_iterate.prior.compute_posterior_derivatives(
            mode_iterate.position, gradient, information
        )
        sd = np.diag(precision) ** -0.5
        eigenvalues, eigenvectors = np.linalg.eigh(precision * np.outer(sd, sd))
        axis_lengths = np.minimum(eigenvalues**-0.5, _MAX_AXIS_LENGTH)
        self._coordinate_basis = sd[:, None] * (
            eigenvectors * eigenvalues**-0.5 / axis_lengths @ eigenvectors.T
        )
        self._covariance_root = eigenvectors * axis_lengths @ eigenvectors.T
        self.mode = np.zeros(len(sd))

    def _compute_prior_position(self, position: Floats) -> Floats:
        return self._mode_iterate.position + self._coordinate_basis @ position

    def _compute_theta(self, position: Floats) -> Floats:
        return self._mode_iterate.prior.compute_theta(self._compute_prior_position(position))

    def log_density(self, position: Floats) -> float:
        prior = self._mode_iterate.prior
        prior_position = self._compute_prior_position(position)
        features = self._features(prior.compute_theta(prior_position))
        tangential = self._tangent_basis @ features
        squared_orthogonal_norm = features @ features - tangential @ tangential
        return float(
            tangential @ (self._tangent_gradient - self._tangent_curvature @ tangential / 2)
            - self._orthogonal_curvature * squared_orthogonal_norm / 2
            + prior.compute_log_density(prior_position)
        )

    def conditional_sd(self, position: Floats) -> Floats:
        return np.ones(len(position))

    def start(self, stream: RandomStream) -> tuple[Floats, Floats]:
        return _INITIAL_DISPERSION * self._covariance_root @ stream.draw_normals(
            len(self.mode)
        ), self.conditional_sd(self.mode)

    def values(self, position: Floats) -> Sequence[float]:
        theta = self._compute_theta(position)
        return [*self._converter(theta), self._features.compute_mean_inflation(theta)]
