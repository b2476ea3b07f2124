"""Proposal distributions, which propagate and weight the particles in one cycle.

    standard proposal   x ~ p(x | x₋),      w ∝ w₋ p(y | x)
    optimal proposal    x ~ p(x | x₋, y),   w ∝ w₋ p(y | x₋)

Each has two stages. `forecast_particles` returns the states on which the weights depend, with their
innovations. `finish_step` returns the final particles, after a local filter has updated those states.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from smoothda._utils.arrays import Floats, Mask, convert_to_floats
from smoothda._utils.normals import create_sfc64_generator, draw_standard_normals
from smoothda.covariances import Covariance, build_symmetric_whitener
from smoothda.filters import model_checks

_CHECK_DRAW_COUNT = 2000
_MIN_CHECK_DRAW_COUNT = 500
_MAX_CHECK_FLOAT_COUNT = 2**18
#: Maps (values, predictions) to the log density of each value.
type Likelihood = Callable[[Floats, Floats], Floats]


class ParticleForecast(NamedTuple):
    states: Floats
    innovations: Floats  # y minus each particle's predicted observations
    process_noise: Floats | None = None  # None if `states` already includes it
    #: (particle, term): the terms of the log weight, if it is not the Gaussian density of the innovations.
    log_densities: Floats | None = None

    def select_particles(self, indices: np.ndarray) -> ParticleForecast:
        arrays: list[Any] = [None if array is None else array[indices] for array in self]
        return ParticleForecast(*arrays)


def validate_model_output(function_name: str, values: Any, shape: tuple[int, ...]) -> Floats:
    """Return `values`, the output of the model's `function_name`, as an array that must have `shape`."""
    array = np.asarray(values)
    if np.ma.isMaskedArray(values) or array.dtype.kind == "c":
        array = convert_to_floats(f"the output of model.{function_name}", values)
    if array.shape != shape:
        raise ValueError(f"model.{function_name} returned shape {array.shape}, expected {shape}")
    return array


class StandardProposal:
    """The bootstrap proposal for one model, one error covariance and one mask of `present` observations."""

    def __init__(self, model: Any, error_covariance: Covariance, present: Mask) -> None:
        self.model = model
        self.error_covariance = error_covariance
        self.observation_count = int(present.sum())
        self.present = present
        self._present_columns = slice(None) if present.all() else present
        self.log_determinant = error_covariance.log_determinant(self.observation_count)

    def check_model(self, particles: Floats, is_thorough: bool = True) -> None:
        """Raise ValueError if the model violates an assumption of this proposal near `particles`."""

    def predict_observations(self, particles: Floats) -> Floats:
        shape = len(particles), len(self.present)
        return validate_model_output("observe", self.model.observe(particles), shape)[
            :, self._present_columns
        ]

    def propagate_particles(self, generator: np.random.Generator, particles: Floats) -> Floats:
        return validate_model_output("propagate", self.model.propagate(generator, particles), particles.shape)

    def forecast_particles(
        self, generator: np.random.Generator, particles: Floats, y: Floats
    ) -> ParticleForecast:
        states = self.propagate_particles(generator, particles)
        return ParticleForecast(
            states,
            y - self.predict_observations(states) if self.observation_count else np.empty((len(states), 0)),
        )

    def whiten_innovations(self, innovations: Floats) -> Floats:
        return self.error_covariance.whiten(innovations)

    def compute_log_likelihoods(self, whitened_innovations: Floats) -> Floats:
        """Return the Gaussian log density of each row."""
        return self.convert_deviance_to_log_density(
            np.einsum("ij,ij->i", whitened_innovations, whitened_innovations)
        )

    def convert_deviance_to_log_density(self, deviance: Any) -> Any:
        return -0.5 * (deviance + self.log_determinant + self.observation_count * math.log(2 * math.pi))

    @cached_property
    def symmetric_whitener(self) -> Callable[[Floats], Floats]:
        """The symmetric variant of `whiten_innovations`, which preserves each observation's location."""
        return self.error_covariance.symmetric_whitener(self.observation_count)

    def finish_step(self, generator: np.random.Generator, forecast: ParticleForecast, y: Floats) -> Floats:
        return forecast.states


class LikelihoodProposal(StandardProposal):
    """The bootstrap proposal, with a user's pointwise log-likelihood in place of Gaussian errors."""

    def __init__(
        self, likelihood: Likelihood, model: Any, error_covariance: Covariance, present: Mask
    ) -> None:
        super().__init__(model, error_covariance, present)
        self._likelihood = likelihood

    def forecast_particles(
        self, generator: np.random.Generator, particles: Floats, y: Floats
    ) -> ParticleForecast:
        states = self.propagate_particles(generator, particles)
        shape = len(states), len(self.present)
        predictions = validate_model_output("observe", self.model.observe(states), shape)
        # The function receives every column, because it may have parameters for each observation.
        values = np.full(shape[1], np.nan)
        values[self.present] = y
        log_densities = convert_to_floats(
            "likelihood", self._likelihood(np.broadcast_to(values, shape), predictions)
        )
        if log_densities.shape != shape:
            raise ValueError(
                f"likelihood must return a log density for each value, of shape {shape}, "
                f"got {log_densities.shape}"
            )
        return ParticleForecast(
            states, y - predictions[:, self.present], None, log_densities[:, self.present]
        )

    def whiten_innovations(self, innovations: Floats) -> Floats:
        """Return no columns, because the errors have no covariance."""
        return innovations[:, :0]


class AdditiveNoiseProposal(StandardProposal):
    """The base class of proposals for a step x' = drift(x) + N(0, Q)."""

    name: str
    #: The model's function that gives Q or HQ.
    covariance_function_name: str

    def __init__(self, model: Any, error_covariance: Covariance, present: Mask) -> None:
        if not (getattr(model, "drift", None) and getattr(model, self.covariance_function_name, None)):
            raise TypeError(
                f'proposal="{self.name}" requires model.drift and model.{self.covariance_function_name} '
                f"(see StateSpace), but at least one is missing from the given {type(model).__name__}"
            )
        super().__init__(model, error_covariance, present)

    def compute_drift(self, particles: Floats) -> Floats:
        return validate_model_output("drift", self.model.drift(particles.copy()), particles.shape)

    def check_covariance(self, means: Floats, process_noise: Floats) -> tuple[Floats, Floats]:
        """Check the given covariance. Return the noise that it describes, and that noise's rounding error."""
        raise NotImplementedError

    def _draw_process_noise(self, particles: Floats) -> tuple[Floats, Floats]:
        # A separate generator leaves the filter's random numbers unchanged.
        means = self.compute_drift(particles)
        return means, self.propagate_particles(create_sfc64_generator(0), particles.copy()) - means

    def check_model(self, particles: Floats, is_thorough: bool = True) -> None:
        draw_count = _MIN_CHECK_DRAW_COUNT
        if is_thorough:
            draw_count = max(min(_CHECK_DRAW_COUNT, _MAX_CHECK_FLOAT_COUNT // particles.shape[1]), draw_count)
        particles = np.resize(particles, (draw_count, particles.shape[1]))
        means, process_noise = self._draw_process_noise(particles)
        is_finite = np.isfinite(process_noise).all(axis=1)
        if is_finite.sum() < _MIN_CHECK_DRAW_COUNT / 2:
            return
        described_noise, rounding_error = self.check_covariance(means[is_finite], process_noise[is_finite])
        model_checks.check_normality(described_noise, rounding_error)
        # A model that has its own generator cannot repeat its noise.
        if is_thorough and np.array_equal(self._draw_process_noise(particles)[1], process_noise):
            other_means, other_noise = self._draw_process_noise(np.roll(particles, 1, axis=0))
            state_rounding = model_checks.estimate_rounding_error(other_means + other_noise)
            model_checks.check_additivity(process_noise, other_noise, state_rounding)


class OptimalProposal(AdditiveNoiseProposal):
    """The proposal p(x | x₋, y), for additive Gaussian process noise and a linear observation operator."""

    name = "optimal"
    covariance_function_name = "cross_covariance"

    def __init__(self, model: Any, error_covariance: Covariance, present: Mask) -> None:
        super().__init__(model, error_covariance, present)
        hq = convert_to_floats("the output of model.cross_covariance", model.cross_covariance())
        if hq.ndim != 2 or len(hq) != len(present):
            raise ValueError(
                f"model.cross_covariance returned shape {hq.shape}, expected ({len(present)}, state)"
            )
        self._cross_covariance = hq[present]
        # After whitening, R is the identity and y given x₋ has the covariance LLᵀ = I + HQHᵀ.
        hq = error_covariance.whiten(hq[present].T).T
        hqh = error_covariance.whiten(
            self.predict_observations(hq) - self.predict_observations(np.zeros_like(hq[:1]))
        )
        try:
            cholesky_factor = np.linalg.cholesky(np.eye(self.observation_count) + hqh)
        except np.linalg.LinAlgError:
            raise ValueError(
                'proposal="optimal" requires a linear model.observe H and model.cross_covariance = HQ, '
                "but HQHᵀ is not positive semi-definite"
            ) from None
        self._inverse_factor = solve_triangular(cholesky_factor, np.eye(self.observation_count), lower=True)
        self._gain = self._inverse_factor.T @ self._inverse_factor @ hq
        self.log_determinant += 2 * np.log(np.diag(cholesky_factor)).sum()

    def check_covariance(self, means: Floats, process_noise: Floats) -> tuple[Floats, Floats]:
        observed = model_checks.check_linear_observations(self.predict_observations, means, process_noise)
        model_checks.check_drift(means, process_noise)
        requirement = "model.cross_covariance must return HQ, but its entry for observation"
        model_checks.check_noise_covariance(
            requirement, self._cross_covariance, *observed, process_noise, means
        )
        return observed

    def forecast_particles(
        self, generator: np.random.Generator, particles: Floats, y: Floats
    ) -> ParticleForecast:
        means = self.compute_drift(particles)
        process_noise = self.propagate_particles(generator, particles) - means
        return ParticleForecast(means, y - self.predict_observations(means), process_noise)

    def whiten_innovations(self, innovations: Floats) -> Floats:
        return self.error_covariance.whiten(innovations) @ self._inverse_factor.T

    @cached_property
    def symmetric_whitener(self) -> Callable[[Floats], Floats]:
        return build_symmetric_whitener(
            self.whiten_innovations, self.observation_count, self.error_covariance.scales
        )

    def finish_step(self, generator: np.random.Generator, forecast: ParticleForecast, y: Floats) -> Floats:
        assert forecast.process_noise is not None
        states = forecast.states + forecast.process_noise
        perturbations = draw_standard_normals(generator, len(states) * self.observation_count).reshape(
            len(states), -1
        )
        return (
            states
            + (self.error_covariance.whiten(y - self.predict_observations(states)) + perturbations)
            @ self._gain
        )
