"""The test of a model's `linearise` against the model itself."""

from typing import Any

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda.problem import InverseProblem

_ADJOINT_TOLERANCE = 1e-5  # attainable in single precision
_TANGENT_TOLERANCE = 1e-4
_ROUNDING_MARGIN = 30  # times the model's estimated rounding error
_PREDICTION_TOLERANCE = 0.01  # in sd of the observation errors


class TangentError(ValueError):
    """The model's tangent or adjoint disagrees with finite differences."""


def check_derivatives(problem: InverseProblem, state: Floats, scale: Floats) -> None:
    """Verify the prediction, the adjoint and the tangent that `linearise` returns at `state`."""
    generator = np.random.default_rng(0)
    derivative = problem.compute_exact_derivative(state)
    direction = problem.limit_scale(state, scale) * generator.standard_normal(len(state))
    tangent_output = derivative.tangent(direction)
    cotangent = generator.standard_normal(len(tangent_output))
    tangent_product = tangent_output @ cotangent
    adjoint_product = direction @ derivative.adjoint(cotangent)
    tangent_norm = np.linalg.norm(tangent_output)
    is_transpose = abs(tangent_product - adjoint_product) <= _ADJOINT_TOLERANCE * tangent_norm
    if not is_transpose and problem.linearise_model(state).tangent is not None:
        raise ValueError(
            "the adjoint is not the tangent's transpose: "
            f"<Jv, w> = {tangent_product:.8g} but <v, J'w> = {adjoint_product:.8g}"
        )

    prediction_error = np.linalg.norm(derivative.residual - problem.compute_residual(state))
    has_known_noise = "noise" not in problem.hierarchy.hyperpriors
    tolerance: Any = _PREDICTION_TOLERANCE if has_known_noise else _TANGENT_TOLERANCE * tangent_norm
    if not prediction_error <= tolerance:
        tolerance += _ROUNDING_MARGIN * np.linalg.norm(
            problem.estimate_difference_step(state, scale).rounding_sd
        )
    if not prediction_error <= tolerance:
        raise ValueError(
            "the prediction from linearise differs from the forward model's: in units of the observation "
            f"errors, the difference is {prediction_error:.3g} and the tolerance is {tolerance:.3g}"
        )

    def compute_tangent_error(step: float) -> float:
        difference = problem.compute_residual(state + step * direction) - problem.compute_residual(
            state - step * direction
        )
        if is_transpose:
            return float(np.linalg.norm(difference / (2 * step) - tangent_output))
        # The model has no tangent, and the default step may be too short for its precision.
        return float(abs(difference @ cotangent / (2 * step) - adjoint_product))

    # Most models pass at the default step, which saves the solves of a step-size search.
    if compute_tangent_error(1e-5) <= _TANGENT_TOLERANCE * tangent_norm:
        return
    step_estimate = problem.estimate_difference_step(state, scale)
    tangent_error = compute_tangent_error(step_estimate.step / 3)
    tolerance = _TANGENT_TOLERANCE * tangent_norm + _ROUNDING_MARGIN * np.linalg.norm(
        step_estimate.derivative_error
    )
    if not tangent_error <= tolerance:
        raise TangentError(
            f"the {'tangent' if is_transpose else 'adjoint'} disagrees with finite differences of the "
            "forward model: "
            f"the error is {tangent_error:.3g} and the tolerance is {tolerance:.3g}. "
            "If the model uses an adaptive or iterative solver, tighten that solver's tolerance"
        )
