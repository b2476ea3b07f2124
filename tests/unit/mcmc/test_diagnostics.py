"""Edge cases of R-hat and the effective sample size."""

import numpy as np
import pytest

from smoothda.mcmc.diagnostics import compute_diagnostics


def test_constant_chain_has_zero_ess():
    draws = np.random.default_rng(0).normal(size=(4, 500))
    draws[0] = 0.0
    assert compute_diagnostics({"x": draws}).ess_bulk["x"] == 0


def test_rhat_is_insensitive_to_rounding_errors():
    generator = np.random.default_rng(0)
    for _ in range(100):
        draws = 3 + generator.normal(size=(4, 100))
        perturbed_draws = draws * (1 + 1e-12 * generator.normal(size=draws.shape))
        rhat, perturbed_rhat = compute_diagnostics({"a": draws, "b": perturbed_draws}).rhat
        assert rhat == pytest.approx(perturbed_rhat, abs=1e-9)
