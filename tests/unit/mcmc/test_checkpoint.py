"""Resuming chains from checkpoints."""

import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support.mcmc_kernels import FIELD_KERNELS, build_kernel, inject_fault
from support.problems import DATA, build_linear_problem

from smoothda.mcmc import PCN, MetropolisWithinGibbs, sample
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, MaternPrior
from smoothda.problem import InverseProblem

TESTS_DIRECTORY = Path(__file__).parents[2]


def count_verification_solves(iteration_count):
    """Each of the four chains is verified at every eighth state, at its last, and beyond each pair."""
    return 4 * (2 * len({*range(8, iteration_count + 1, 8), iteration_count}) - 1)


def raise_interrupt():
    raise KeyboardInterrupt


@cache
def sample_uninterrupted(kernel_class):
    kernel = build_kernel(kernel_class)
    return sample(kernel, 400, thin=3), kernel.problem.solves


@pytest.mark.parametrize("kernel_class", FIELD_KERNELS)
@pytest.mark.parametrize(("interrupt_step", "min_saved_solves"), [(100, -40), (1300, 200)])
def test_resumed_run_is_bitwise_identical(kernel_class, interrupt_step, min_saved_solves, tmp_path):
    options = {"thin": 3, "checkpoints": tmp_path, "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        sample(inject_fault(build_kernel(kernel_class), interrupt_step, raise_interrupt), 400, **options)
    resumed_kernel = build_kernel(kernel_class)
    expected, uninterrupted_solve_count = sample_uninterrupted(kernel_class)
    assert sample(resumed_kernel, 400, **options).equals(expected)
    assert (
        resumed_kernel.problem.solves
        < uninterrupted_solve_count - min_saved_solves + count_verification_solves(400)
    )


def test_run_resumes_after_sigkill(tmp_path):
    script = (
        "import os, signal, sys;"
        "from smoothda.mcmc import MetropolisWithinGibbs, sample;"
        "from support.mcmc_kernels import build_kernel, inject_fault;"
        "kill_self = lambda: os.kill(os.getpid(), signal.SIGKILL);"
        "kernel = inject_fault(build_kernel(MetropolisWithinGibbs), 3000, kill_self);"
        "sample(kernel, 2000, checkpoints=sys.argv[1], checkpoint_seconds=0)"
    )
    # `python -c` imports `support` from its working directory.
    process = subprocess.run([sys.executable, "-c", script, tmp_path], cwd=TESTS_DIRECTORY)
    assert process.returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob("*.chain"))) == 4
    resumed_result = sample(build_kernel(MetropolisWithinGibbs), 2000, checkpoints=tmp_path)
    assert resumed_result.equals(sample(build_kernel(MetropolisWithinGibbs), 2000))


def test_truncated_checkpoint_restarts_only_its_chain(tmp_path):
    expected = sample(build_kernel(PCN), 500, checkpoints=tmp_path)
    truncated_path = min(tmp_path.iterdir())
    truncated_path.write_bytes(truncated_path.read_bytes()[:999])
    kernel = build_kernel(PCN)
    with pytest.warns(UserWarning, match="is corrupt"):
        assert sample(kernel, 500, checkpoints=tmp_path).equals(expected)
    assert kernel.problem.solves < 600 + count_verification_solves(500)


def test_changed_data_invalidate_checkpoint(tmp_path):
    sample(PCN(build_linear_problem()), 200, checkpoints=tmp_path)
    changed_problem = build_linear_problem(data=DATA + 1e-3)
    assert sample(PCN(changed_problem), 200, checkpoints=tmp_path).equals(sample(PCN(changed_problem), 200))


def test_changed_source_code_invalidates_checkpoint(tmp_path, monkeypatch):
    sample(PCN(build_linear_problem()), 200, checkpoints=tmp_path)
    monkeypatch.setattr("smoothda.mcmc.checkpoint.compute_source_digest", lambda *modules: "edited")
    sample(kernel := PCN(build_linear_problem()), 200, checkpoints=tmp_path)
    assert kernel.problem.solves > 800


def build_saturating_kernel(limit, relative_error=0.0):
    """The posterior is N(2.5, 0.5) if `limit` is infinite, and the probe chain stays below 3."""
    problem = InverseProblem(
        lambda state: (1 + relative_error) * np.minimum(state, limit),
        Observations([5.0], 1.0),
        GaussianPrior([0.0], 1.0),
    )
    return PCN(problem)


@pytest.mark.parametrize("keep", [0, 100])
def test_model_that_differs_only_where_the_chains_went_has_its_own_checkpoints(keep, tmp_path):
    options = {"iterations": 2000, "keep": keep}
    expected = {limit: sample(build_saturating_kernel(limit), **options) for limit in (3.5, np.inf)}
    for limit, result in expected.items():
        assert sample(build_saturating_kernel(limit), checkpoints=tmp_path, **options).equals(result)
    assert len({path.name.split("-")[0] for path in tmp_path.iterdir()}) == 1
    for limit, result in expected.items():
        kernel = build_saturating_kernel(limit)
        assert sample(kernel, checkpoints=tmp_path, **options).equals(result)
        assert kernel.problem.solves < 1000


def test_grid_of_another_shape_has_its_own_checkpoints(tmp_path):
    def compute_variance(shape, directory):
        prior = MaternPrior(shape, alpha=2, range=0.3, variance=1.0)
        problem = InverseProblem(np.ravel, Observations(np.zeros(36), 0.01**2), prior)
        kernel = PCN(problem, start=np.zeros(shape), track={"corner": 0})
        return sample(kernel, 1000, checkpoints=directory)["field"]["variance"]

    compute_variance((4, 9), tmp_path)
    assert compute_variance((6, 6), tmp_path).equals(compute_variance((6, 6), None))


def test_run_resumes_on_a_processor_that_rounds_differently(tmp_path):
    expected = sample(build_saturating_kernel(np.inf), 2000, checkpoints=tmp_path)
    kernel = build_saturating_kernel(np.inf, relative_error=1e-14)
    assert sample(kernel, 2000, checkpoints=tmp_path).equals(expected)
    assert kernel.problem.solves < 1000


def test_checkpoint_is_not_resumed_after_failed_solves_are_repaired(tmp_path):
    def sample_with_limit(limit, **options):
        prior = GaussianPrior([0.0], 1.0)
        problem = InverseProblem(
            lambda state: np.where(state > limit, np.nan, state), Observations([2.5], 1.0), prior
        )
        return sample(PCN(problem), 2000, **options)["field"]["variance"].item()

    old_variance = sample_with_limit(3.0, checkpoints=tmp_path)
    assert sample_with_limit(np.inf, checkpoints=tmp_path) == sample_with_limit(np.inf) != old_variance
