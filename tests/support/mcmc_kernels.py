"""The exported field kernels, and the helpers that several MCMC test modules use."""

import numpy as np
from scipy import stats
from support.problems import (
    EIGENVALUES,
    HYPERPRIORS,
    NOISE_VARIANCE,
    OBSERVATION_MATRIX,
    build_linear_problem,
    observe_quadratic,
)

from smoothda import mcmc
from smoothda._utils.stream import RandomStream
from smoothda.mcmc.field_kernel import FieldKernel
from smoothda.observations import Observations
from smoothda.priors import PowerLawPrior
from smoothda.problem import InverseProblem

# Discovered by inspection, so that every exported kernel for a Gaussian prior is tested.
FIELD_KERNELS = [
    member
    for member in vars(mcmc).values()
    if isinstance(member, type) and issubclass(member, FieldKernel) and member is not mcmc.DifferenceGibbs
]
HIERARCHICAL_KERNELS = [kernel_class for kernel_class in FIELD_KERNELS if kernel_class is not mcmc.RandomWalk]


def build_kernel(kernel_class):
    """Return a kernel for the linear problem, with free hyperparameters if `kernel_class` supports them."""
    hyperpriors = HYPERPRIORS if kernel_class in HIERARCHICAL_KERNELS else ()
    problem = build_linear_problem(*hyperpriors)
    if kernel_class is mcmc.Hamiltonian:
        # With an adjoint, an iteration takes a few solves and not dozens.
        problem.forward.linearise = lambda state: (problem.forward(state), OBSERVATION_MATRIX.T.dot)
        return kernel_class(problem, starts=1, max_window=8)
    return kernel_class(problem)


def inject_fault(kernel, step_index, trigger_fault):
    """Return `kernel`, patched to call `trigger_fault` instead of taking the step `step_index`."""
    take_step, call_indices = kernel.step, iter(range(10**9))
    kernel.step = lambda *arguments: (
        trigger_fault() if next(call_indices) == step_index else take_step(*arguments)
    )
    return kernel


def compute_geweke_p_value(kernel_factory, forward=observe_quadratic, replicate_count=500, step_count=20):
    """Return the smallest KS p-value of Geweke's test that steps preserve the distribution of (θ, u, y).

    The kernel is built once and its data are then replaced, so the informed proposal is inaccurate here.
    """
    prior, generator = PowerLawPrior(EIGENVALUES, *HYPERPRIORS), np.random.default_rng(0)
    problem = InverseProblem(forward, Observations(np.zeros(3), NOISE_VARIANCE), prior)
    kernel, stream, final_statistics = kernel_factory(problem), RandomStream(0), []
    kernel.start(stream)
    for _ in range(replicate_count):
        state = kernel.start(stream)
        data = observe_quadratic(state.field) + NOISE_VARIANCE**0.5 * generator.standard_normal(3)
        problem.observations = Observations(data, NOISE_VARIANCE)
        log_likelihood_change = problem.log_likelihood(state.field) - state.log_likelihood
        state.log_likelihood += log_likelihood_change
        if isinstance(kernel, mcmc.Informed):
            # A finite baseline makes the local move probability vary between states.
            state.baseline_log_weight = -5.0
        for _ in range(step_count):
            kernel.step(stream, state, False)
        whitened = state.field / prior.compute_coefficient_sd(state.theta)
        final_statistics.append(
            [state.theta.alpha, state.theta.amplitude, whitened @ whitened, -2 * state.log_likelihood]
        )
    distributions = stats.uniform(1, 3), stats.invgamma(3, scale=2), stats.chi2(6), stats.chi2(3)
    return min(
        stats.kstest(values, distribution.cdf).pvalue
        for values, distribution in zip(np.transpose(final_statistics), distributions, strict=True)
    )
