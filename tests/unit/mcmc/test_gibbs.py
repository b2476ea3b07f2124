"""The conjugate update of Metropolis-within-Gibbs."""

import pytest
from support.mcmc_kernels import compute_geweke_p_value

from smoothda.mcmc import MetropolisWithinGibbs


@pytest.mark.parametrize("incorrect_dimension", [3, 9])
def test_geweke_test_detects_incorrect_degrees_of_freedom(incorrect_dimension):
    class IncorrectDimensionKernel(MetropolisWithinGibbs):
        def _get_degrees_of_freedom(self):
            return incorrect_dimension

    assert compute_geweke_p_value(IncorrectDimensionKernel) < 1e-6
