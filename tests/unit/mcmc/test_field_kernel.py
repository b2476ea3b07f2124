"""Properties that every exported field kernel must have."""

import numpy as np
import pytest
from support.mcmc_kernels import FIELD_KERNELS, HIERARCHICAL_KERNELS, compute_geweke_p_value
from support.problems import (
    HYPERPRIORS,
    OBSERVATION_MATRIX,
    build_linear_problem,
    compute_hierarchical_means,
    compute_linear_posterior,
    compute_z_score,
)

from smoothda.mcmc import Hamiltonian, Informed, Tempered, sample, summarise
from smoothda.problem import InverseProblem

ITERATION_COUNTS = {Hamiltonian: 400, Informed: 2000, Tempered: 700}


@pytest.mark.parametrize("kernel_class", FIELD_KERNELS)
def test_linear_gaussian_posterior_matches_closed_form(kernel_class):
    result = sample(kernel_class(build_linear_problem()), ITERATION_COUNTS.get(kernel_class, 15000))
    summary, (mean, covariance) = summarise(result), compute_linear_posterior()
    assert max(compute_z_score(summary.loc[f"u{i}"], mean[i]) for i in range(6)) < 4
    np.testing.assert_allclose(result["field"]["variance"], np.diag(covariance), rtol=0.12)


@pytest.mark.parametrize("kernel_class", HIERARCHICAL_KERNELS)
def test_hierarchical_posterior_matches_quadrature(kernel_class):
    kernel = kernel_class(build_linear_problem(*HYPERPRIORS))
    summary = summarise(sample(kernel, ITERATION_COUNTS.get(kernel_class, 20000)))
    for name, expected_mean in compute_hierarchical_means().items():
        assert compute_z_score(summary.loc[name], expected_mean) < 4


@pytest.mark.parametrize(
    "kernel_class", [kernel_class for kernel_class in HIERARCHICAL_KERNELS if kernel_class is not Tempered]
)
def test_kernel_preserves_joint_distribution(kernel_class):
    step_count = 1 if kernel_class is Hamiltonian else 20
    assert compute_geweke_p_value(kernel_class, step_count=step_count) > 1e-3


@pytest.mark.parametrize("kernel_class", HIERARCHICAL_KERNELS)
def test_failed_solves_are_counted_and_rejected(kernel_class):
    def forward(state):
        if state[0] > 0.3:
            raise FloatingPointError
        return OBSERVATION_MATRIX @ state

    linear_problem = build_linear_problem()
    result = sample(
        kernel_class(InverseProblem(forward, linear_problem.observations, linear_problem.prior)),
        100 if kernel_class in (Hamiltonian, Tempered) else 500,
    )
    assert result["sample_stats"]["failed"][:, -1].sum() > 20
    assert result["posterior"]["u0"].max() <= 0.3
