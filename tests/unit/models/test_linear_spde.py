import numpy as np
import pytest

from smoothda.models import LinearSPDE


def test_propagate_has_closed_form_lagged_covariance():
    model, generator = LinearSPDE(16, 4, dt=0.1), np.random.default_rng(0)
    initial_states = model.initial(generator, 200_000)
    initial_values, next_values, k = (
        model.observe(initial_states)[:, 0],
        model.observe(model.propagate(generator, initial_states)),
        np.arange(1, 8),
    )
    rate = 1 + k**2 / 9
    expected = np.cos(np.outer(model.points - 0.2 * np.pi, k)) @ (np.exp(-0.1 * rate) / (1 + k) / rate)
    np.testing.assert_allclose(initial_values @ next_values / len(initial_values), expected, atol=0.01)
    assert next_values.var() == pytest.approx(np.sum(1 / (1 + k) / rate), rel=0.01)
