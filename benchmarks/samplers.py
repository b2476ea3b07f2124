"""Compare samplers on the same flow solver by minimum ESS per second, including set-up and burn-in."""

import contextlib
import io
import time
from collections.abc import Callable

from timing import print_table

# isort: split
import blackjax
import cuqi
import jax
import jax.numpy as jnp
import numpy as np
from problems import FLOW_REGIMES, build_flow_problem

from smoothda.mcmc import PCN, posterior, sample, summarise
from smoothda.mcmc.diagnostics import compute_diagnostics
from smoothda.problem import InverseProblem
from smoothda.variational.cost import CostFunction

PCN_ITERATION_COUNTS = {"stationary": 4000, "chaotic": 10000, "wide prior": 20000}
SEED_COUNT = 3


def measure_ess_rate(run_sampler: Callable[[InverseProblem], float], problem: InverseProblem) -> float:
    start_time = time.perf_counter()
    return run_sampler(problem) / (time.perf_counter() - start_time)


def run_informed_sampler(problem: InverseProblem) -> float:
    return summarise(posterior(problem, progress=False)).ess_bulk.min()


def build_pcn_runner(iteration_count: int) -> Callable[[InverseProblem], float]:
    return lambda problem: summarise(
        sample(PCN(problem), iteration_count, thin=5, progress=False)
    ).ess_bulk.min()


def compute_min_ess(draws: np.ndarray, problem: InverseProblem) -> float:
    """Return the minimum bulk ESS of the 8 tracked coordinates, after discarding 10% as burn-in."""
    tracked_indices = problem.prior.select_tracked_indices(8)
    return compute_diagnostics(
        {str(i): draws[None, len(draws) // 10 :, i] for i in tracked_indices}
    ).ess_bulk.min()


def run_cuqipy_pcn(problem: InverseProblem) -> float:
    size, data = problem.prior.dimension, problem.observations.values.ravel()
    model = cuqi.model.Model(lambda x: problem.forward(np.asarray(x)).ravel(), len(data), size)
    x = cuqi.distribution.Gaussian(np.zeros(size), CostFunction(problem).sd ** 2, name="x")
    y = cuqi.distribution.Gaussian(model(x), 0.2, name="y")
    sampler = cuqi.sampler.PCN(
        cuqi.distribution.JointDistribution(x, y)(y=data), scale=0.3, initial_point=np.zeros(size)
    )
    with contextlib.redirect_stderr(io.StringIO()):
        return compute_min_ess(sampler.sample(12000).get_samples().samples.T, problem)


def run_elliptical_slice(problem: InverseProblem) -> float:
    def compute_log_likelihood(state: jax.Array) -> jax.Array:
        return jax.pure_callback(
            lambda x: np.float64(problem.log_likelihood(np.asarray(x))), jnp.float64(0), state
        )

    prior_sd = CostFunction(problem).sd
    kernel = blackjax.elliptical_slice(
        compute_log_likelihood, mean=jnp.zeros(len(prior_sd)), cov=jnp.asarray(prior_sd**2)
    )

    def advance_chain(state: object, key: jax.Array) -> tuple[object, jax.Array]:
        state, _ = kernel.step(key, state)
        return state, state.position

    keys = jax.random.split(jax.random.key(0), 4000)
    return compute_min_ess(
        np.asarray(jax.lax.scan(advance_chain, kernel.init(jnp.zeros(len(prior_sd))), keys)[1]), problem
    )


# Exclude JIT compilation from the timings.
run_informed_sampler(build_flow_problem("chaotic", 99))
build_pcn_runner(50)(build_flow_problem("chaotic", 99))
rows = []
for regime in FLOW_REGIMES:
    ess_rates = np.array(
        [
            [
                measure_ess_rate(run_sampler, build_flow_problem(regime, seed))
                for run_sampler in (run_informed_sampler, build_pcn_runner(PCN_ITERATION_COUNTS[regime]))
            ]
            for seed in range(SEED_COUNT)
        ]
    )
    speed_ups = ess_rates[:, 0] / ess_rates[:, 1]
    rows.append(
        [
            regime,
            *np.median(ess_rates, axis=0),
            np.median(speed_ups),
            f"{speed_ups.min():.0f} to {speed_ups.max():.0f}",
        ]
    )
header = ["regime", "informed", "tuned non-centred pCN", "speed-up", "speed-up range"]
print_table(f"Hierarchical posterior: ESS per second, median of {SEED_COUNT} seeds", header, rows)

runners = {
    "informed": run_informed_sampler,
    "smoothda pCN": build_pcn_runner(10000),
    "CUQIpy pCN": run_cuqipy_pcn,
    "BlackJAX elliptical slice": run_elliptical_slice,
}
ess_rates = {
    name: measure_ess_rate(run_sampler, build_flow_problem("chaotic", 0, hierarchical=False))
    for name, run_sampler in runners.items()
}
rows = [[name, ess_rate, ess_rates["informed"] / ess_rate] for name, ess_rate in ess_rates.items()]
print_table("Fixed α, chaotic regime", ["sampler", "ESS per second", "speed-up of informed"], rows)
