"""The running moments of a chain."""

import pytest
from support.mcmc_kernels import build_kernel

from smoothda.mcmc import MetropolisWithinGibbs, sample


def test_running_moments_match_trace():
    result = sample(build_kernel(MetropolisWithinGibbs), 700)
    assert result["field"]["mean"][2] == pytest.approx(result["posterior"]["u2"].mean().item())
    assert result["field"]["variance"][2] == pytest.approx(result["posterior"]["u2"].var().item())
