"""The base class of kernels for an inverse problem: initialisation, recorded quantities and result labels."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from smoothda._utils.arrays import Floats
from smoothda._utils.names import validate_stored_names
from smoothda._utils.stream import RandomStream
from smoothda._utils.threads import require_thread_safety
from smoothda.mcmc.identifiability import build_prior_attributes
from smoothda.mcmc.predictive import StoredDraw, build_predictive_groups
from smoothda.mcmc.result_assembly import TRACE_DIMENSIONS
from smoothda.priors.base import Prior
from smoothda.priors.hierarchy import Theta
from smoothda.problem import InverseProblem

_MAX_START_ATTEMPTS = 1000
_DEFAULT_TRACKED_COUNT = 8
_THREAD_TEST_PERTURBATION = 0.01  # in prior sd


@dataclass(slots=True)
class FieldState:
    """A value of the state and of the hyperparameters."""

    field: Floats  # the flattened state
    theta: Theta
    log_likelihood: float


class FieldKernel:
    """A kernel that records the free hyperparameters, the log-likelihood and the tracked coordinates."""

    def __init__(self, problem: InverseProblem, track: Mapping[str, int] | None, **settings: Any) -> None:
        if not isinstance(problem, InverseProblem):
            raise TypeError(f"problem must be an InverseProblem, got {type(problem).__name__}")
        self._validate_prior(problem.prior)
        self.problem = problem
        self.prior = problem.prior
        self.hierarchy = problem.hierarchy
        self.field_size = self.prior.dimension
        self.output_size = problem.residual_size
        if track is None:
            track = self.prior.select_tracked_names(self._count_default_tracked())
        self._named_parameters = self.prior.list_named_parameters()
        validate_stored_names("track", track, TRACE_DIMENSIONS)
        if not all(
            isinstance(index, Integral) and 0 <= index < self.prior.dimension for index in track.values()
        ):
            raise ValueError(
                f"track must contain integers from 0 to {self.prior.dimension - 1}, got {dict(track)}"
            )
        named_indices = [parameter.state_index for parameter in self._named_parameters.values()]
        self._tracked_indices = np.array([*named_indices, *track.values()], dtype=int)
        self._has_data = problem.observations.size > 0
        likelihood_names = ["log_likelihood"] if self._has_data else []
        self.quantities = (*self.hierarchy.free_names, *likelihood_names, *self._named_parameters, *track)
        if len(set(self.quantities)) < len(self.quantities):
            raise ValueError(
                "track and the prior's blocks must not use a hyperparameter name or log_likelihood, or "
                f"share a name, got the quantities {list(self.quantities)}"
            )
        hyperprior_settings = {
            name: repr(hyperprior) for name, hyperprior in self.hierarchy.specs_by_name.items()
        }
        self.settings = {"sampler": type(self).__name__, **hyperprior_settings, **settings}

    start: Callable[..., Any]

    def _validate_prior(self, prior: Prior) -> None:
        prior.require_coefficients(type(self).__name__)

    def _count_default_tracked(self) -> int:
        return _DEFAULT_TRACKED_COUNT

    def record(self, state: FieldState) -> Sequence[float]:
        likelihood_values = [state.log_likelihood] if self._has_data else []
        return (
            self.hierarchy.get_free_values(state.theta)
            + likelihood_values
            + state.field[self._tracked_indices].tolist()
        )

    def _draw_prior_deviation(self, seed: int) -> Floats:
        theta = self.hierarchy.compute_central_values()
        return self.prior.draw_flat_state(np.random.default_rng(seed), theta) - self.prior.mean

    @cached_property
    def _prior_signature(self) -> list[Any]:
        weights = np.random.default_rng(0).random(self.prior.dimension)
        deviation = self._draw_prior_deviation(1)
        return [weights @ self.prior.mean, weights @ deviation**2, *self.prior.shape, *self._tracked_indices]

    def compute_signature(self, field: Floats) -> Floats:
        """Return the log-likelihood at `field`, and numbers that identify the prior."""
        return np.array([self.problem.log_likelihood(field), *self._prior_signature])

    def check_thread_safety(self, thread_count: int) -> None:
        def evaluate_model(field: Floats) -> Floats:
            outputs: list[Any] = [self.problem.log_likelihood(field), math.nan]
            if self.problem.has_derivatives:
                with suppress(FloatingPointError):
                    derivative = self.problem.compute_exact_derivative(field)
                    outputs[1] = derivative.adjoint(derivative.residual) @ (field - self.prior.mean)
            return np.array(outputs)

        fields = []
        for index in range(thread_count):
            # The model is valid at a chain's start. A perturbation separates chains that share one start.
            field = self.start(RandomStream(index)).field
            perturbed_field = field + _THREAD_TEST_PERTURBATION * self._draw_prior_deviation(index)
            is_valid = math.isfinite(self.problem.log_likelihood(perturbed_field))
            fields.append(perturbed_field if is_valid else field)
        require_thread_safety(evaluate_model, fields)

    def draw_valid_state[State: FieldState](self, draw_state: Callable[[], State]) -> State:
        """Call `draw_state` until it returns a state with a finite log-likelihood, and return that state."""
        for _ in range(_MAX_START_ATTEMPTS):
            with np.errstate(all="ignore"):
                state = draw_state()
            if math.isfinite(state.log_likelihood):
                return state
        cause = self.problem.last_solver_error or "a non-finite prediction"
        raise FloatingPointError(
            f"the forward model failed at each of {_MAX_START_ATTEMPTS} starting points, with {cause}"
        )

    def label(self, groups: dict[str, xr.Dataset]) -> None:
        """Attach each parameter's prior to its draws, and give the field its blocks and grids."""
        priors = dict(zip(self.hierarchy.free_names, self.hierarchy.hyperpriors.values(), strict=True))
        priors |= {name: parameter.prior for name, parameter in self._named_parameters.items()}
        for name, prior in priors.items():
            groups["posterior"][name].attrs = build_prior_attributes(prior)
        groups |= self.prior.layout.label_field(groups.pop("field"), "field")

    def _draw_prior_quantities(self, generator: np.random.Generator, draw_count: int) -> dict[str, Floats]:
        """Return independent prior draws of each recorded quantity except the log-likelihood."""
        rows = []
        for theta in self.hierarchy.compute_quantiles(
            generator.random((self.hierarchy.free_count, draw_count))
        ).split_draws(draw_count):
            rows.append(
                self.record(FieldState(self.prior.draw_flat_state(generator, theta), theta, math.nan))
            )
        return {
            name: column
            for name, column in zip(self.quantities, np.transpose(rows), strict=True)
            if name != "log_likelihood"
        }

    def build_predictive_groups(
        self, stored_draws: list[dict[int, StoredDraw]], seed: int
    ) -> dict[str, xr.Dataset]:
        return build_predictive_groups(self.problem, stored_draws, self._draw_prior_quantities, seed)
