"""Step-size tuning of the pCN kernel."""

import pytest
from support.problems import build_linear_problem

from smoothda.mcmc import PCN, acceptance, sample


def test_tuning_reaches_target_acceptance_rate():
    result = sample(PCN(build_linear_problem()), 6000, burn_in=3000)
    assert acceptance(result).item() == pytest.approx(0.25, abs=0.04)
