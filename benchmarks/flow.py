"""Time the Navier-Stokes step and the 4D-Var gradient against jax-cfd and fluidsim."""

from collections.abc import Callable
from functools import partial

from timing import measure_min_seconds, print_table

# isort: split
import arithmetic
import flow_peers
import jax
import jax.numpy as jnp
import numpy as np
from problems import SENSOR_LOCATIONS, build_flow_problem, build_smoothda_integrator

from smoothda.mcmc import PCN, sample
from smoothda.variational.cost import CostFunction
from smoothda_replication.pipeline.jobs.provenance import describe_processor


def benchmark_time_step(n: int) -> list[object]:
    step_count = max(4, 200_000 // n**2)
    builders = (
        build_smoothda_integrator,
        flow_peers.build_jax_cfd_integrator,
        flow_peers.build_numpy_integrator,
    )
    seconds = [measure_min_seconds(build(n, step_count), 0.2) for build in builders]
    seconds.insert(2, flow_peers.measure_fluidsim_seconds(n, step_count))
    microseconds = [1e6 * duration / step_count for duration in seconds]
    return [n, *microseconds, min(microseconds[1:3]) / microseconds[0]]


def benchmark_flop_rate() -> list[object]:
    max_flop_rate = arithmetic.measure_max_flop_rate()
    flop_rate = (
        arithmetic.count_step_flops(32) * 200 / measure_min_seconds(build_smoothda_integrator(32, 200), 1)
    )
    return [64 * arithmetic.LANE_COUNT, flop_rate / 1e9, max_flop_rate / 1e9, 100 * flop_rate / max_flop_rate]


def build_jax_gradient(step_count: int) -> Callable[[], object]:
    """Return JAX's value and gradient of an equivalent cost: both velocity components, 16 points, 5 times."""
    size = flow_peers.compute_grid_size(32)
    step, k = flow_peers.build_jax_cfd_step(size, 0.1, 0.05), np.fft.fftfreq(size, 1 / size)
    k1, k2 = np.meshgrid(k, k[: size // 2 + 1], indexing="ij")
    velocity_multipliers, sensor_slice = (
        1j * np.array([k2, -k1]) / np.maximum(k1**2 + k2**2, 1),
        slice(size // 8, None, size // 4),
    )

    def advance_to_observation(vorticity: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
        vorticity = jax.lax.fori_loop(0, step_count // 5, lambda _, vorticity: step(vorticity), vorticity)
        return vorticity, jnp.fft.irfft2(velocity_multipliers * vorticity)[:, sensor_slice, sensor_slice]

    def compute_cost(field: jax.Array) -> jax.Array:
        return jnp.sum(
            (jax.lax.scan(advance_to_observation, jnp.fft.rfft2(field), length=5)[1] - 1) ** 2
        ) + jnp.sum(field**2)

    value_and_gradient, field = (
        jax.jit(jax.value_and_grad(compute_cost)),
        jnp.asarray(np.random.default_rng(0).normal(size=(size, size))),
    )
    return lambda: jax.block_until_ready(value_and_gradient(field))


def benchmark_gradient(regime: str) -> list[object]:
    problem = build_flow_problem(regime, 0, hierarchical=False)
    cost, whitened = CostFunction(problem), np.random.default_rng(0).normal(size=problem.prior.dimension)
    solve_seconds = measure_min_seconds(partial(problem.forward, cost.compute_state(whitened)))
    gradient_seconds = measure_min_seconds(
        lambda: cost.compute_value_and_gradient(np.negative(whitened, out=whitened))
    )
    return [
        regime,
        1e6 * solve_seconds,
        gradient_seconds / solve_seconds,
        measure_min_seconds(build_jax_gradient(int(problem.forward.steps[-1]))) / gradient_seconds,
    ]


def measure_pcn_overhead() -> float:
    """Return the seconds per pCN iteration without time stepping: all 5 observation times are 0."""
    problem = build_flow_problem("chaotic", 0, hierarchical=False)
    problem.forward = problem.forward.flow.observe(np.zeros(5), SENSOR_LOCATIONS)
    return (
        min(sample(PCN(problem, 0.05), 2000, chains=1, thin=10).attrs["cpu_seconds"] for _ in range(20))
        / 2000
    )


print(describe_processor())
header = ["n", "smoothda", "jax-cfd", "fluidsim", "NumPy", "speed-up over the faster library"]
rows = {n: benchmark_time_step(n) for n in (16, 22, 32, 50, 128, 256)}
print_table("Navier-Stokes time step, µs", header, rows.values())
print_table(
    "Floating-point throughput at n = 32",
    ["vector bits", "Gflop/s", "peak Gflop/s", "fraction of peak, %"],
    [benchmark_flop_rate()],
)
header = ["regime", "solve, µs", "cost and gradient, solves", "speed-up over jax.grad"]
print_table(
    "Solves and gradients at n = 32",
    header,
    [benchmark_gradient(regime) for regime in ("stationary", "chaotic")],
)
print_table("pCN iteration overhead, excluding time steps", ["µs"], [[1e6 * measure_pcn_overhead()]])
