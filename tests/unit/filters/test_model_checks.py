"""The optimal proposal rejects a model that violates its assumptions."""

from dataclasses import replace

import numpy as np
import pytest

from smoothda.filters import StateSpace, particle_filter

SD = np.array([1.0, 0.1])
MODEL = StateSpace(
    initial=lambda generator, count: generator.normal(size=(count, 2)),
    propagate=lambda generator, states: generator.normal(0.8 * states, SD),
    observe=lambda states: states + 3,
    drift=lambda states: 0.8 * states,
    cross_covariance=lambda: np.diag(SD**2),
)
DATA = np.full((12, 2), 3.0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observe": lambda states: states + 0.05 * states**3}, "requires a linear model.observe"),
        ({"observe": np.abs}, "requires a linear model.observe"),
        ({"cross_covariance": lambda: np.diag(SD)}, "observation 1 and state variable 1 is 0.1"),
        ({"cross_covariance": lambda: np.diag(SD**2) * 1.5}, "must return HQ"),
        ({"cross_covariance": lambda: -5 * np.eye(2)}, "not positive semi-definite"),
        ({"drift": lambda states: 0.8 * states + 0.05}, "model.drift must be the mean"),
        ({"drift": lambda states: states}, "must return HQ"),
        ({"propagate": lambda generator, states: generator.laplace(0.8 * states, SD / 2**0.5)}, "Gaussian"),
        (
            {
                "propagate": lambda generator, states: generator.normal(
                    0.8 * states, SD * (1 + 0.2 * np.tanh(states))
                )
            },
            "additive",
        ),
    ],
)
def test_inconsistent_model_is_rejected(changes, message):
    with pytest.raises(ValueError, match=message):
        particle_filter(replace(MODEL, **changes), DATA, 1.0, proposal="optimal")


def test_model_that_changes_later_is_checked_again():
    def build_model(cycle):
        return replace(MODEL, observe=np.tanh) if cycle == 4 else MODEL

    with pytest.raises(ValueError, match="requires a linear"):
        particle_filter(build_model, DATA, 1.0, proposal="optimal")


def test_observation_that_is_missing_at_first_is_checked():
    model = replace(MODEL, observe=lambda states: np.column_stack([states[:, 0], states[:, 1] ** 2]))
    with pytest.raises(ValueError, match="requires a linear"):
        particle_filter(model, [[1.0, np.nan], [1.0, 1.0]], 1.0, proposal="optimal")


def test_single_precision_model_with_a_deterministic_variable_is_accepted():
    sd = np.array([1.0, 0.0])
    model = replace(
        MODEL,
        propagate=lambda generator, states: generator.normal(0.8 * states, sd).astype(np.float32),
        cross_covariance=lambda: np.diag(sd**2),
    )
    means = [
        particle_filter(model, DATA + 1, 1.0, 4000, proposal=name)["mean"] for name in ("optimal", "standard")
    ]
    np.testing.assert_allclose(*means, atol=0.1)
