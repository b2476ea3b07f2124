"""The forward-model interface.

A forward model is any function from a state to an array of predicted observations. It reports a failed solve
by returning NaN, or raising `LinAlgError` or an `ArithmeticError`. It may have a method `linearise(state)`,
also spelt `linearize`, that returns the prediction, the tangent and the adjoint, or only the prediction and
the adjoint. Derivatives that it lacks are computed by finite differences.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from smoothda._utils.arrays import Floats

ForwardModel = Callable[..., Any]


class BlowUpError(FloatingPointError):
    """A time integration became numerically unstable."""


class Linearisation(NamedTuple):
    """The return value of a forward model's `linearise`."""

    prediction: Floats
    tangent: Callable[..., Floats] | None  # maps a state perturbation to a prediction perturbation
    adjoint: Callable[[Floats], Any]  # transpose of the tangent


def find_linearise(forward: ForwardModel) -> Any:
    """Return the model's method `linearise` in either spelling, or None if it has no derivatives."""
    return getattr(forward, "linearise", None) or getattr(forward, "linearize", None)
