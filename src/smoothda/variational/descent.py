"""Local minimisation of the cost by L-BFGS and Gauss-Newton, with a convergence test that detects stalls."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsmr
lazy from scipy.optimize import minimize

from smoothda._utils.arrays import Floats, validate_choice
from smoothda.errors import NotConvergedError
from smoothda.problem import Derivative
from smoothda.variational.cost import CostFunction, Minimum
from smoothda.variational.directions import InformedDirections, compute_informed_directions

_MAX_DENSE_JACOBIAN_SOLVES = 200  # a Jacobian that needs more solves than this is applied matrix-free
_MAX_CORRECTION_COUNT = 3
_DAMPING_FACTOR = 4
_MIN_RELATIVE_STEP = 1e-14  # relative to 1 + |z|
_MAX_PRIMARY_ITERATIONS = 400
_MAX_APPROXIMATE_FALLBACK_ITERATIONS = 12
_MAX_CALIBRATION_COUNT = 3


class _MatrixFreeSolver(NamedTuple):
    """A matrix-free counterpart of `InformedDirections`, which computes steps by LSMR."""

    derivative: Derivative

    def compute_step(self, whitened_state: Floats, residual: Floats, damping: float) -> Floats:
        shape = len(residual), len(whitened_state)
        jacobian = LinearOperator(shape, self.derivative.tangent, self.derivative.adjoint, dtype=float)
        shift = whitened_state / (1 + damping)
        right_hand_side = self.derivative.tangent(shift) - residual
        regularisation = math.sqrt(1 + damping)
        shifted_step = lsmr(
            jacobian,
            right_hand_side,
            regularisation,
            atol=1e-12,
            btol=1e-12,
            conlim=0,
            maxiter=20 * min(shape),
        )[0]
        return shifted_step - shift

    def compute_posterior_norm(self, perturbation: Floats) -> float:
        return float(
            np.hypot(np.linalg.norm(perturbation), np.linalg.norm(self.derivative.tangent(perturbation)))
        )


def _build_step_solver(cost: CostFunction, whitened_state: Floats) -> InformedDirections | _MatrixFreeSolver:
    derivative = cost.compute_derivative(whitened_state)
    if (
        derivative.matrix is None
        and min(len(derivative.residual), len(whitened_state)) > _MAX_DENSE_JACOBIAN_SOLVES
    ):
        return _MatrixFreeSolver(derivative)
    return compute_informed_directions(cost, whitened_state)


def _compute_effective_tolerance(cost: CostFunction, value: float, tolerance: float) -> float:
    return max(tolerance, cost.compute_resolution(value))


def _is_gradient_small(cost: CostFunction, whitened_state: Floats, tolerance: float) -> bool:
    """Return whether ½|∇I|² is within `tolerance`.

    It bounds the decrease of a Gauss-Newton step, because the Gauss-Newton Hessian is at least the identity.
    """
    value, gradient = cost.compute_value_and_gradient(whitened_state)
    return 0.5 * float(gradient @ gradient) <= _compute_effective_tolerance(cost, value, tolerance)


def _has_converged(cost: CostFunction, whitened_state: Floats, tolerance: float) -> bool:
    """Return whether a Gauss-Newton step would lower I by at most `tolerance` or the rounding error of I."""
    if _is_gradient_small(cost, whitened_state, tolerance):
        return True
    step_solver = _build_step_solver(cost, whitened_state)
    residual = step_solver.derivative.residual
    decrease = (
        0.5 * step_solver.compute_posterior_norm(step_solver.compute_step(whitened_state, residual, 0.0)) ** 2
    )
    return decrease <= _compute_effective_tolerance(
        cost, cost.compute_value(whitened_state, residual), tolerance
    )


def _run_lbfgs(
    cost: CostFunction, start: Floats, tolerance: float, max_iterations: int
) -> tuple[Floats, int, bool]:
    """Return the last L-BFGS iterate, the iteration count and whether it converged."""
    start_cost = cost.compute_value_and_gradient(start)[0]
    failure_cost = 2 * start_cost + 1
    # The trust region follows the best fit, because only the data can justify a state far outside the prior.
    best_misfit, best_state = 2 * start_cost - start @ start, start

    def evaluate_with_penalty(whitened_state: Floats) -> tuple[float, Floats]:
        nonlocal best_misfit, best_state
        with suppress(FloatingPointError):
            if cost.compute_trusted_fraction(best_state, whitened_state - best_state) == 1:
                value, gradient = cost.compute_value_and_gradient(whitened_state)
                if (misfit := 2 * value - whitened_state @ whitened_state) < best_misfit:
                    best_misfit, best_state = misfit, whitened_state.copy()
                return value, gradient
        # A finite penalty makes the line search backtrack; infinity would terminate it.
        return failure_cost, np.zeros_like(whitened_state)

    options = {
        "maxiter": max_iterations,
        "maxfun": 5 * max_iterations,
        "ftol": 1e-15,
        "gtol": math.sqrt(tolerance / len(start)),
    }
    result = minimize(evaluate_with_penalty, start, jac=True, method="L-BFGS-B", options=options)
    return result.x, result.nit, _has_converged(cost, result.x, tolerance)


def _take_corrected_step(
    cost: CostFunction,
    step_solver: InformedDirections | _MatrixFreeSolver,
    whitened_state: Floats,
    step: Floats,
    damping: float,
    target_cost: float,
) -> tuple[Floats, float]:
    """Return the trial point of `step` and its cost, after second-order corrections.

    While I exceeds `target_cost`, each correction moves the residual towards its linear prediction.
    """
    predicted_residual = step_solver.derivative.residual + step_solver.derivative.tangent(step)
    best_state, best_cost = whitened_state, math.inf
    trial_state = whitened_state + step
    for _ in range(1 + _MAX_CORRECTION_COUNT):
        residual = cost.compute_residual(trial_state)
        trial_cost = cost.compute_value(trial_state, residual)
        if not trial_cost < best_cost:
            break
        best_state, best_cost = trial_state, trial_cost
        if trial_cost <= target_cost:
            break
        correction = step_solver.compute_step(
            np.zeros_like(whitened_state), residual - predicted_residual, damping
        )
        if cost.compute_trusted_fraction(trial_state, correction) < 1:
            break
        trial_state = trial_state + correction
    return best_state, best_cost


def _run_gauss_newton(
    cost: CostFunction, whitened_state: Floats, tolerance: float, max_iterations: int
) -> tuple[Floats, int, bool]:
    """Return the last Levenberg-Marquardt iterate, the iteration count and whether it converged."""
    damping = 0.0
    for iteration in range(max_iterations + 1):
        if _is_gradient_small(cost, whitened_state, tolerance):
            return whitened_state, iteration, True
        step_solver = _build_step_solver(cost, whitened_state)
        residual = step_solver.derivative.residual
        current_cost = cost.compute_value(whitened_state, residual)
        step = step_solver.compute_step(whitened_state, residual, 0.0)
        if 0.5 * step_solver.compute_posterior_norm(step) ** 2 <= _compute_effective_tolerance(
            cost, current_cost, tolerance
        ):
            return whitened_state, iteration, True
        if iteration == max_iterations:
            break

        max_step_norm = math.inf
        while True:
            if damping:
                step = step_solver.compute_step(whitened_state, residual, damping)
            step_norm = float(np.linalg.norm(step))
            if not step_norm > _MIN_RELATIVE_STEP * (1 + np.linalg.norm(whitened_state)):
                return whitened_state, iteration, False
            if step_norm <= max_step_norm and cost.compute_trusted_fraction(whitened_state, step) == 1:
                predicted_decrease = (
                    0.5 * step_solver.compute_posterior_norm(step) ** 2 + damping * step_norm**2
                )
                trial_state, trial_cost = _take_corrected_step(
                    cost, step_solver, whitened_state, step, damping, current_cost - predicted_decrease / 2
                )
                if trial_cost < current_cost - predicted_decrease / 100:
                    break
                max_step_norm = step_norm / 2
            damping = max(_DAMPING_FACTOR * damping, 1.0)
        if trial_cost < current_cost - predicted_decrease / 2:
            damping = damping / _DAMPING_FACTOR**2 if damping > 1 else 0.0
        elif trial_cost > current_cost - predicted_decrease / 4:
            damping = max(2 * damping, 1.0)
        whitened_state = trial_state
    return whitened_state, max_iterations, False


METHODS = {"l-bfgs": _run_lbfgs, "gauss-newton": _run_gauss_newton}


def _build_method_schedule(
    cost: CostFunction, method: str | None, max_iterations: int, approximate: bool
) -> list[tuple[str, int]]:
    """Return the methods to run in order, each with the cumulative iteration count at which it stops."""
    if method is not None:
        return [(validate_choice("method", method, METHODS), max_iterations)]
    # Without an adjoint, a gradient costs a full Jacobian, which Gauss-Newton exploits. Gauss-Newton handles
    # low-noise data, and L-BFGS handles a minimum with a large residual.
    primary_method, fallback_method = "l-bfgs", "gauss-newton"
    if not cost.problem.has_derivatives:
        primary_method, fallback_method = fallback_method, primary_method
    switch_iteration = min(_MAX_PRIMARY_ITERATIONS, max_iterations // 2 + 1)
    if approximate and cost.problem.has_derivatives:
        # One Gauss-Newton step costs about 100 L-BFGS steps, so limit them for poor starts.
        max_iterations = min(max_iterations, switch_iteration + _MAX_APPROXIMATE_FALLBACK_ITERATIONS)
    return [
        (primary_method, switch_iteration),
        (fallback_method, max_iterations),
        (primary_method, max_iterations),
    ]


def minimise_cost(
    cost: CostFunction,
    whitened_state: Floats,
    method: str | None,
    tolerance: float,
    max_iterations: int,
    approximate: bool = False,
) -> Minimum:
    """Return a local minimum from z = `whitened_state`, or raise NotConvergedError with the best iterate.

    An `approximate` search has a lower iteration limit and does not recalibrate the finite-difference step.
    """
    schedule = _build_method_schedule(cost, method, max_iterations, approximate)
    total_iterations = 0
    converged = False
    with np.errstate(over="ignore", invalid="ignore"):
        if not approximate:
            cost.calibrate_difference_step(whitened_state)
        for method_name, iteration_limit in schedule:
            for _ in range(_MAX_CALIBRATION_COUNT):
                if total_iterations >= iteration_limit:
                    break
                whitened_state, iteration_count, converged = METHODS[method_name](
                    cost, whitened_state, tolerance, iteration_limit - total_iterations
                )
                total_iterations += iteration_count
                # The model's precision here can differ from that at the calibration point.
                if approximate or not cost.calibrate_difference_step(whitened_state):
                    break
            if converged:
                break
    if not converged and not approximate and cost.detect_low_precision(whitened_state):
        return minimise_cost(cost, whitened_state, method, tolerance, max_iterations)
    cost.check_precision()
    minimum = cost.build_minimum(whitened_state, total_iterations)
    if not converged:
        raise NotConvergedError(
            f"4D-Var did not converge in {total_iterations} iterations (max_iterations = {max_iterations})",
            minimum,
        )
    return minimum
