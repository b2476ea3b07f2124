"""Solves in other processes or on an executor."""

import os
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.problems import DATA, EIGENVALUES, HYPERPRIORS, QuadraticModelWithAdjoint, observe_quadratic

from smoothda.mcmc import PCN, Hamiltonian, Informed, Tempered, posterior, sample
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, PowerLawPrior
from smoothda.problem import InverseProblem


def build_problem(forward):
    return InverseProblem(forward, Observations(DATA, 0.3), PowerLawPrior(EIGENVALUES, *HYPERPRIORS))


@pytest.mark.parametrize(
    ("build_kernel", "forward"),
    [
        (lambda problem: Informed(problem, starts=8), observe_quadratic),
        (lambda problem: Hamiltonian(problem, starts=8, max_window=8), QuadraticModelWithAdjoint()),
        (Tempered, observe_quadratic),
    ],
)
def test_executor_does_not_change_the_result(build_kernel, forward):
    serial_problem, parallel_problem = build_problem(forward), build_problem(forward)
    expected = sample(build_kernel(serial_problem), 10)
    with ThreadPoolExecutor(3) as executor:
        assert sample(build_kernel(parallel_problem), 10, workers=executor).equals(expected)
    assert pickle.loads(pickle.dumps(parallel_problem)).solves == parallel_problem.solves


def test_processes_solve_a_closure_and_give_the_serial_result(tmp_path):
    buffer = np.empty(3)

    def forward(state):
        (tmp_path / str(os.getpid())).touch()
        return np.sinh(state, out=buffer)

    def sample_posterior(**options):
        problem = InverseProblem(forward, Observations(DATA, 0.01), GaussianPrior(np.zeros(3), 1.0))
        return posterior(problem, starts=8, iterations=50, until=None, **options)

    result = sample_posterior(workers=2)
    assert str(os.getpid()) not in os.listdir(tmp_path)
    assert result.equals(sample_posterior())


def test_model_whose_calls_use_one_file_is_rejected(tmp_path):
    def forward(state):
        (tmp_path / "input").write_text(repr(float(state[0])))
        time.sleep(0.01)
        return np.full(3, float((tmp_path / "input").read_text() or "nan"))

    with ThreadPoolExecutor(2) as executor, pytest.raises(ValueError, match="workers requires a thread-safe"):
        sample(PCN(build_problem(forward)), 10, workers=executor)


def test_model_that_cannot_be_copied_is_rejected():
    lock = threading.Lock()
    with ThreadPoolExecutor(2) as executor, pytest.raises(TypeError, match="cannot be pickled"):
        sample(PCN(build_problem(lambda state: lock and state[:3])), 10, workers=executor)


def test_exception_of_a_worker_ends_the_run_and_a_failed_solve_does_not():
    def build_forward(error_type):
        def forward(state):
            if state[0] > 1:
                raise error_type("from the model")
            return state[:3]

        return forward

    with ThreadPoolExecutor(2) as executor:
        result = sample(PCN(build_problem(build_forward(np.linalg.LinAlgError))), 200, workers=executor)
        assert result["sample_stats"]["failed"].sum() > 0
        with pytest.raises(KeyError, match="from the model"):
            sample(PCN(build_problem(build_forward(KeyError))), 200, workers=executor)
