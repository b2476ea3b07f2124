"""The chain driver: threads, the stopping rule and argument validation."""

import numpy as np
import pytest
from support.mcmc_kernels import build_kernel

from smoothda.errors import NotConvergedError
from smoothda.mcmc import PCN, Convergence, Informed, MetropolisWithinGibbs, sample, summarise
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior
from smoothda.problem import InverseProblem


def test_thread_count_does_not_change_result():
    assert sample(build_kernel(Informed), 200, threads=2).equals(sample(build_kernel(Informed), 200))


def test_sample_extends_chains_until_convergence_or_names_failing_quantity():
    summary = summarise(sample(build_kernel(PCN), 200, until=Convergence()))
    assert summary.rhat.max() <= 1.01
    assert summary.ess_tail.min() >= 400
    with pytest.raises(NotConvergedError, match="alpha has R-hat"):
        sample(build_kernel(MetropolisWithinGibbs), 100, until=Convergence(max_iterations=300))


def test_convergence_fails_if_chains_differ_in_unrecorded_coordinate():
    def forward(state):
        return state[-1:] ** 2

    problem = InverseProblem(forward, Observations([1.0], 1e-4), GaussianPrior(np.zeros(2), 1.0))
    relaxed_rule = Convergence(rhat=1.1, ess=10, max_iterations=1000)
    with pytest.raises(NotConvergedError, match="coordinate 1 of the state") as exception_info:
        sample(PCN(problem, step=0.02, track={}), 1000, chains=8, burn_in=500, until=relaxed_rule)
    assert not relaxed_rule.describe_failures(summarise(exception_info.value.result))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"iterations": 0}, "iterations"), ({"burn_in": 100}, "no draw"), ({"iterations": 10**9}, "set thin")],
)
def test_invalid_chain_lengths_raise_value_error(options, message):
    with pytest.raises(ValueError, match=message):
        sample(build_kernel(PCN), **{"iterations": 100} | options)
