"""`threads` > 1 rejects a model whose concurrent calls interfere."""

import time

import numpy as np
import pytest

from smoothda.mcmc import PCN, posterior, sample
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior
from smoothda.problem import InverseProblem


def build_buffered_copy(wait):
    buffer = np.empty(2)

    def copy_through_buffer(values):
        buffer[:] = values
        wait()
        return buffer.copy()

    return copy_through_buffer


def build_problem(forward):
    return InverseProblem(forward, Observations([1.0, -1.0], 0.1), GaussianPrior(np.zeros(2), 1.0))


@pytest.mark.parametrize("wait", [lambda: time.sleep(1e-4), lambda: [abs(i) for i in range(3000)]])
def test_forward_model_with_a_shared_buffer_is_rejected(wait):
    problem = build_problem(build_buffered_copy(wait))
    with pytest.raises(ValueError, match="threads=2 requires a thread-safe model"):
        sample(PCN(problem, start=np.zeros(2)), 100, threads=2)


def test_adjoint_with_a_shared_buffer_is_rejected():
    def forward(state):
        return state

    adjoint = build_buffered_copy(lambda: time.sleep(1e-4))
    forward.linearise = lambda state: (state, np.copy, adjoint)
    with pytest.raises(ValueError, match="threads=3 requires a thread-safe model"):
        posterior(build_problem(forward), threads=3)


def test_shared_buffer_is_detected_if_the_model_fails_at_the_prior_mean():
    copy_through_buffer = build_buffered_copy(lambda: time.sleep(1e-4))
    problem = build_problem(lambda state: copy_through_buffer(state) if state[0] > 0.5 else state * np.nan)
    with pytest.raises(ValueError, match="thread-safe"):
        sample(PCN(problem, start=[1.0, -1.0]), 100, threads=2)
