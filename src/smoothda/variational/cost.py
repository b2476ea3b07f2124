"""The cost I(u) = ½|G(u) - y|²_R + ½|u - m|²_C, in the whitened variable z with u = m + C^½ z.

In z the Gauss-Newton Hessian is the identity plus a compact term, so iteration counts do not grow with the
mesh size, and results are independent of the units of the state's coordinates.
"""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.finite_differences import DifferenceStepEstimate
from smoothda.priors.base import LinearMap
from smoothda.priors.hierarchy import Theta
from smoothda.problem import Derivative, InverseProblem
from smoothda.variational.derivative_check import TangentError, check_derivatives

_RELATIVE_ROUNDING_ERROR = 1e-13  # relative rounding error of I in double precision
_MAX_ROUNDING_ERROR = 0.1  # maximum rounding error of a model's output, in observation error sd
_MAX_DERIVATIVE_ERROR = 0.02
_LOW_PRECISION_THRESHOLD = 1e-8  # in observation error sd
_KINK_OFFSET = 0.1  # in prior sd
_TRUST_RADIUS = 4.0  # in prior sd


class CoarseModelError(ValueError):
    """The forward model's output is too imprecise or non-smooth for finite differences."""


class Minimum(NamedTuple):
    """The final iterate of a minimisation of I."""

    state: Any  # an array, or a dict of blocks
    white: Floats  # z, whose norm is the Cameron-Martin norm of state - background
    cost: float
    iterations: int


class CostFunction:
    """The cost I at the hyperparameters `theta`, which may be omitted if the problem has no free ones.

    `sd` replaces the standard deviations of the prior's coefficients at `theta`.
    """

    def __init__(self, problem: InverseProblem, theta: Theta | None = None, sd: Floats | None = None) -> None:
        problem.prior.require_coefficients("a MAP estimate")
        names = (
            *problem.hierarchy.free_names,
            *problem.prior.embedded_names,
            *problem.observations.group_priors,
        )
        if theta is None and names:
            raise ValueError(
                f"a MAP estimate requires fixed hyperparameters, got free {' and '.join(names)}: "
                "fix them, or use posterior"
            )
        self.problem = problem
        self.prior = problem.prior
        self.theta = theta or problem.hierarchy.theta_spec
        self.sd = self.prior.compute_coefficient_sd(self.theta) if sd is None else sd
        self.error_sd = math.sqrt(self.theta.noise)
        self._difference_scale = self.prior.compute_difference_scale(self.theta)
        self._marginal_sd = self.prior.compute_marginal_sd(self.theta)
        self._precision: DifferenceStepEstimate | None = None
        self._derivative_cache: tuple[Floats, Derivative] | None = None

    def compute_state(self, whitened_state: Floats) -> Floats:
        """Return the flat state for z, along the last axis. For a Gaussian prior that is m + C^½ z."""
        return self.prior.compute_state(self.sd * whitened_state)

    def linearise_state(self, whitened_state: Floats) -> LinearMap:
        """Return the derivative of `compute_state`. For a Gaussian prior that is C^½."""
        synthesis = self.prior.linearise_state(self.sd * whitened_state)
        return LinearMap(
            lambda perturbation: synthesis.apply(self.sd * perturbation),
            lambda dual: self.sd * synthesis.apply_transpose(dual),
        )

    def whiten_state(self, argument_name: str, state: Any) -> Floats:
        """Validate `state` and return its whitened coordinates z. Errors refer to it as `argument_name`."""
        whitened_state = self.prior.whiten_state(self.prior.flatten_state(argument_name, state), self.sd)
        if not np.isfinite(whitened_state).all():
            raise ValueError(f"{argument_name} must be inside the support of the prior, got {state!r}")
        return whitened_state

    def build_minimum(self, whitened_state: Floats, iteration_count: int) -> Minimum:
        state = self.prior.layout.unflatten_states(self.compute_state(whitened_state))
        return Minimum(
            state,
            whitened_state,
            self.compute_value(whitened_state, self.compute_residual(whitened_state)),
            iteration_count,
        )

    def compute_residual(self, whitened_state: Floats) -> Floats:
        """Return the whitened data residual at z."""
        return self.problem.compute_residual(self.compute_state(whitened_state)) / self.error_sd

    def compute_value(self, whitened_state: Floats, residual: Floats) -> float:
        """Return I from z and its `residual`, or infinity if the forward solve failed."""
        value = 0.5 * float(residual @ residual + whitened_state @ whitened_state)
        return value if value < math.inf else math.inf

    def compute_trusted_fraction(self, whitened_state: Floats, step: Floats) -> float:
        """Return the fraction of `step` from z that lies in the trust region, at most 1.

        A model may raise any exception at a state that is far outside the prior. So no coordinate moves by
        more than a few prior sd plus the state's present distance from the prior mean. That distance can
        double with each step, so that data far outside the prior are still reached.
        """
        start, end = self.compute_state(np.array([whitened_state, whitened_state + step]))
        deviations = np.abs([start - self.prior.mean, end - start])
        distance, step_length = (deviations / np.maximum(self._marginal_sd, np.finfo(float).tiny)).max(axis=1)
        return (_TRUST_RADIUS + distance) / max(step_length, _TRUST_RADIUS + distance)

    def check_derivatives(self, whitened_state: Floats) -> None:
        """Check the model's tangent and adjoint at z against finite differences, if it provides them."""
        if not self.problem.has_derivatives:
            return
        # A failed solve says nothing about the derivatives.
        with suppress(FloatingPointError):
            try:
                check_derivatives(self.problem, self.compute_state(whitened_state), self._difference_scale)
            except TangentError:
                # A start or a minimum can lie on a kink, where finite differences disagree with any tangent.
                normals = np.random.default_rng(1).standard_normal(len(self.sd))
                nearby_state = self.compute_state(whitened_state + _KINK_OFFSET * normals)
                if not math.isfinite(self.problem.log_likelihood(nearby_state)):
                    raise
                check_derivatives(self.problem, nearby_state, self._difference_scale)

    def check_derivatives_near(self, minimum: Minimum) -> None:
        """Check the derivatives again near `minimum`, because wrong ones can be right at the prior mean."""
        self.check_derivatives(0.9 * minimum.white)

    def detect_low_precision(self, whitened_state: Floats) -> bool:
        """Return whether a model with derivatives is newly found to round coarsely, and record that."""
        if self.problem.has_derivatives and self._precision is None:
            with suppress(FloatingPointError):
                precision = self.problem.estimate_difference_step(
                    self.compute_state(whitened_state), self._difference_scale
                )
                if precision.rounding_sd.max(initial=0) > _LOW_PRECISION_THRESHOLD * self.error_sd:
                    self._precision = precision._replace(derivative_error=0 * precision.derivative_error)
                    return True
        return False

    def calibrate_difference_step(self, whitened_state: Floats) -> bool:
        """Select the finite-difference step at z, and return whether it changed."""
        if self.problem.has_derivatives:
            return False
        previous_precision = self._precision
        self._precision = self.problem.estimate_difference_step(
            self.compute_state(whitened_state), self._difference_scale
        )
        has_changed = previous_precision is None or previous_precision.step != self._precision.step
        if has_changed:
            self._derivative_cache = None
        return has_changed

    def check_precision(self) -> None:
        """Raise CoarseModelError if the model's rounding error would affect the estimate."""
        precision = self._precision
        if precision is None or not precision.rounding_sd.size or self.problem.has_derivatives:
            return
        rounding_error = precision.rounding_sd.max() / self.error_sd
        derivative_error = np.linalg.norm(precision.derivative_error) / max(
            precision.derivative_norm, self.error_sd
        )
        if rounding_error > _MAX_ROUNDING_ERROR or derivative_error > _MAX_DERIVATIVE_ERROR:
            raise CoarseModelError(
                "the forward model's precision is too coarse for finite differences: its rounding error is "
                f"{rounding_error:.2g} observation error sd, and the relative error of its best finite "
                f"difference is {derivative_error:.1%}. Compute it in double precision without rounding, or "
                "implement linearise"
            )

    def compute_resolution(self, value: float) -> float:
        """Return the smallest decrease in I that the model's precision can resolve near I = `value`."""
        if self._precision is None or not self._precision.rounding_sd.size:
            return _RELATIVE_ROUNDING_ERROR * value
        residual_norm_bound = math.sqrt(2 * value + 1)
        value_error = 4 * residual_norm_bound * self._precision.rounding_sd.max() / self.error_sd
        gradient_error = (
            self.prior.dimension
            * (residual_norm_bound * self._precision.derivative_error.max() / self.error_sd) ** 2
        )
        return _RELATIVE_ROUNDING_ERROR * value + value_error + gradient_error

    def compute_derivative(self, whitened_state: Floats) -> Derivative:
        """Return the derivative of the residual with respect to z, cached for the most recent z.

        Raises FloatingPointError if the forward solve fails.
        """
        if self._derivative_cache is None or not np.array_equal(self._derivative_cache[0], whitened_state):
            self._derivative_cache = whitened_state.copy(), self._differentiate_residual(whitened_state)
        return self._derivative_cache[1]

    def _differentiate_residual(self, whitened_state: Floats) -> Derivative:
        root = self.linearise_state(whitened_state)
        if self.problem.has_derivatives:
            exact_derivative = self.problem.compute_exact_derivative(self.compute_state(whitened_state))
            return Derivative(
                exact_derivative.residual / self.error_sd,
                lambda perturbation: exact_derivative.tangent(root.apply(perturbation)) / self.error_sd,
                lambda dual: root.apply_transpose(exact_derivative.adjoint(dual / self.error_sd)),
            )
        if self._precision is None:
            self.calibrate_difference_step(whitened_state)
        assert self._precision is not None
        approximation = self.problem.compute_finite_difference_derivative(
            self.compute_state(whitened_state), self._precision.step, self._difference_scale
        )
        assert approximation.matrix is not None
        return Derivative.from_matrix(
            approximation.residual / self.error_sd,
            root.apply_transpose(approximation.matrix / self.error_sd),
        )

    def compute_value_and_gradient(self, whitened_state: Floats) -> tuple[float, Floats]:
        derivative = self.compute_derivative(whitened_state)
        value = self.compute_value(whitened_state, derivative.residual)
        return value, whitened_state + derivative.adjoint(derivative.residual)
