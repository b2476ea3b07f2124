"""Implicit sampling: an approximation of the optimal proposal for nonlinear observations.

With x = drift(x₋) + Q^½ z, each particle's target is exp(-F(z)), where F = ½|z|² + ½|y - h(x)|²_R.
Gauss-Newton iterations find its minimum, and a linear map takes normal draws to the Gaussian approximation
there. The weight is the target over the proposal's density, so the filter is exact even where that
approximation is poor.

The minimisation has two opposite starts, which find both modes of an even h. The proposal is a mixture of
their approximations, of wider copies, and of the prior, which bounds the weights.
"""

import math
from typing import Any

import numpy as np
from scipy.special import log_softmax

from smoothda._utils.arrays import GIB, Floats, Mask, check_memory, compute_square_root, validate_finite_array
from smoothda._utils.normals import draw_standard_normals
from smoothda.covariances import Covariance
from smoothda.filters import model_checks
from smoothda.filters.proposals import AdditiveNoiseProposal, ParticleForecast

MAX_JACOBIAN_BYTES = GIB
_DIFFERENCE_STEP = 0.02  # in sd of the process noise; long, so that single precision resolves it
_TOLERANCE = 1e-2  # on the predicted decrease in F
_START_RADIUS = 3.0  # in sd of the process noise
_MAX_ITERATION_COUNT = 30
_MAX_HALVING_COUNT = 12
#: The mixture weight of the Gaussian approximations, by the factor that multiplies their sd.
_WEIGHTS_BY_SCALE = {1.0: 0.88, 3.0: 0.08}
_PRIOR_WEIGHT = 1 - sum(_WEIGHTS_BY_SCALE.values())


def _sum_squares(rows: Floats) -> Floats:
    return np.vecdot(rows, rows)


class ImplicitProposal(AdditiveNoiseProposal):
    """A proposal near p(x | x₋, y), for additive Gaussian process noise and any observation operator."""

    name = "implicit"
    covariance_function_name = "process_covariance"

    def __init__(self, model: Any, error_covariance: Covariance, present: Mask) -> None:
        super().__init__(model, error_covariance, present)
        name = "the output of model.process_covariance"
        covariance = model.process_covariance()
        covariance = np.diag(covariance) if np.ndim(covariance) == 1 else np.atleast_2d(covariance)
        self._covariance = validate_finite_array(name, covariance, (len(covariance),) * 2)
        root = compute_square_root(name, self._covariance)
        #: The change in x for each coordinate of z.
        self._noise_rows = root.T[root.any(axis=0)]

    def check_covariance(self, means: Floats, process_noise: Floats) -> tuple[Floats, Floats]:
        if len(self._covariance) != means.shape[1]:
            raise ValueError(
                f"model.process_covariance must have the state's size {means.shape[1]}, "
                f"got {len(self._covariance)}"
            )
        model_checks.check_drift(means, process_noise)
        described = process_noise, model_checks.estimate_rounding_error(means + process_noise)
        requirement = "model.process_covariance must return Q, but its entry for state variable"
        model_checks.check_noise_covariance(requirement, self._covariance, *described, process_noise, means)
        return described

    def _compute_residuals(self, means: Floats, z: Floats, y: Floats) -> Floats:
        return self.whiten_innovations(self.predict_observations(means + z @ self._noise_rows) - y)

    def _minimise_costs(self, means: Floats, z: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each row's minimiser of F from `z`, the value there, and its Hessian's Cholesky factor."""
        identity = np.eye(z.shape[1])
        residuals = self._compute_residuals(means, z, y)
        costs = (_sum_squares(z) + _sum_squares(residuals)) / 2
        hessians = np.tile(identity, (len(z), 1, 1))
        active = np.flatnonzero(np.isfinite(costs))
        for _ in range(_MAX_ITERATION_COUNT):
            if not len(active) or not len(identity):
                break
            shifted_z = (z[active, None] + _DIFFERENCE_STEP * identity).reshape(-1, len(identity))
            shifted_residuals = self._compute_residuals(
                means[active].repeat(len(identity), axis=0), shifted_z, y
            )
            differences = shifted_residuals.reshape(len(active), len(identity), -1) - residuals[active, None]
            jacobians = np.where(np.isfinite(differences), differences / _DIFFERENCE_STEP, 0.0)
            hessians[active] = identity + jacobians @ jacobians.mT
            # This keeps a Hessian positive definite if its data term is too large to represent the prior's.
            hessians[active] *= 1 + 1e-12 * identity
            gradients = z[active] + np.matvec(jacobians, residuals[active])
            steps = -np.linalg.solve(hessians[active], gradients[..., None])[..., 0]
            is_unconverged = np.vecdot(gradients, steps) < -2 * _TOLERANCE
            active, steps = active[is_unconverged], steps[is_unconverged]
            pending = active
            for _ in range(_MAX_HALVING_COUNT):
                if not len(pending):
                    break
                trial_z = z[pending] + steps
                trial_residuals = self._compute_residuals(means[pending], trial_z, y)
                trial_costs = (_sum_squares(trial_z) + _sum_squares(trial_residuals)) / 2
                is_lower = trial_costs < costs[pending]
                for array, trial in ((z, trial_z), (residuals, trial_residuals), (costs, trial_costs)):
                    array[pending[is_lower]] = trial[is_lower]
                pending, steps = pending[~is_lower], steps[~is_lower] / 2
            active = np.setdiff1d(active, pending, assume_unique=True)
        return z, np.fmin(costs, np.finfo(float).max), np.linalg.cholesky(hessians)

    def forecast_particles(
        self, generator: np.random.Generator, particles: Floats, y: Floats
    ) -> ParticleForecast:
        count, rank = len(particles), len(self._noise_rows)
        float_count = 2 * count * rank * max(particles.shape[1], len(self.present))
        check_memory(
            "the implicit proposal's Jacobians", float_count, MAX_JACOBIAN_BYTES, "use fewer particles"
        )
        means = self.compute_drift(particles)
        starts, normals = draw_standard_normals(generator, 2 * count * rank).reshape(2, count, rank)
        # The collapse monitor compares the data with draws that do not depend on them.
        innovations = y - self.predict_observations(means + starts @ self._noise_rows)
        starts *= _START_RADIUS / np.linalg.norm(starts, axis=1, keepdims=True)
        centres, costs, factors = (
            array.reshape(2, count, *array.shape[1:])
            for array in self._minimise_costs(np.vstack([means, means]), np.vstack([starts, -starts]), y)
        )
        log_determinants = np.log(np.diagonal(factors, axis1=-2, axis2=-1)).sum(axis=-1)
        log_mode_weights = log_softmax(-costs - log_determinants, axis=0)

        selected = (generator.random(count) < np.exp(log_mode_weights[1])).astype(int), np.arange(count)
        scales = generator.choice(
            [*_WEIGHTS_BY_SCALE, 0.0], (count, 1), p=[*_WEIGHTS_BY_SCALE.values(), _PRIOR_WEIGHT]
        )
        offsets = np.linalg.solve(factors[selected].mT, normals[..., None])[..., 0]
        z = np.where(scales > 0, centres[selected] + scales * offsets, normals)

        log_prior = -_sum_squares(z) / 2
        squared_distances = _sum_squares(np.vecmat(z - centres, factors))
        log_proposal = math.log(_PRIOR_WEIGHT) + log_prior
        for scale, weight in _WEIGHTS_BY_SCALE.items():
            log_terms = log_mode_weights + log_determinants - squared_distances / (2 * scale**2)
            log_proposal = np.logaddexp(
                log_proposal, np.logaddexp(*log_terms) + math.log(weight) - rank * math.log(scale)
            )
        log_weights = (
            self.compute_log_likelihoods(self._compute_residuals(means, z, y)) + log_prior - log_proposal
        )
        return ParticleForecast(
            means + z @ self._noise_rows, np.nan_to_num(innovations), None, log_weights[:, None]
        )
