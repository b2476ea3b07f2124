"""Compare the minimum ESS per second over all cells, on deconvolutions with Laplace and Cauchy differences.

Every time includes set-up and warm-up, and JAX's compilation. Usage: python edges.py [SAMPLER ...]
"""

import contextlib
import io
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from timing import print_table

# isort: split
import numpy as np
from arviz_stats.base import array_stats
from scipy import ndimage

from smoothda.mcmc import posterior
from smoothda.observations import Observations
from smoothda.priors import DifferencePrior
from smoothda.problem import InverseProblem

CHAIN_COUNT = 4
NUTS_WARM_UP_COUNT, NUTS_DRAW_COUNT = 500, 1000
ITERATION_COUNT = 2000  # of `posterior`, so that every cell's draws can be compared
CUQIPY_SECONDS = 5.0  # for each chain


class Deconvolution(NamedTuple):
    blur_matrix: np.ndarray  # along each axis
    data: np.ndarray
    noise_sd: float
    distribution: str
    scale: float

    def blur(self, field: np.ndarray) -> np.ndarray:
        return self.blur_matrix @ field if field.ndim == 1 else self.blur_matrix @ field @ self.blur_matrix.T


def build_deconvolution(axis_count: int, distribution: str, seed: int) -> Deconvolution:
    """The truth is a sum of three random boxes."""
    side, blur_sd = (128, 3.0) if axis_count == 1 else (32, 1.5)
    generator, truth = np.random.default_rng(seed), np.zeros((side,) * axis_count)
    for _ in range(3):
        corners, sizes = (
            generator.integers(2, side // 2, axis_count),
            generator.integers(side // 6, side // 2, axis_count),
        )
        truth[tuple(map(slice, corners, corners + sizes, strict=True))] += generator.uniform(0.3, 1)
    blur_matrix = ndimage.gaussian_filter1d(np.eye(side), blur_sd, axis=0, mode="constant")
    problem = Deconvolution(
        blur_matrix, truth, 0.02, distribution, 0.05 if distribution == "laplace" else 0.02
    )
    return problem._replace(data=generator.normal(problem.blur(truth), problem.noise_sd))


def sample_with_smoothda(problem: Deconvolution) -> np.ndarray:
    prior = DifferencePrior(problem.data.shape, problem.distribution, problem.scale)
    inverse_problem = InverseProblem(problem.blur, Observations(problem.data, problem.noise_sd**2), prior)
    result = posterior(
        inverse_problem, iterations=ITERATION_COUNT, keep=ITERATION_COUNT, until=None, progress=False
    )
    return result["field"]["states"].to_numpy()


def sample_with_nuts(problem: Deconvolution) -> np.ndarray:
    import blackjax
    import jax
    import jax.numpy as jnp

    def compute_log_density(field: jax.Array) -> jax.Array:
        steps = [
            jnp.diff(field, axis=axis, prepend=0, append=0) / problem.scale for axis in range(field.ndim)
        ]
        penalties = [
            jnp.abs(step) if problem.distribution == "laplace" else jnp.log1p(step**2) for step in steps
        ]
        return -jnp.sum((problem.blur(field) - problem.data) ** 2) / (2 * problem.noise_sd**2) - sum(
            map(jnp.sum, penalties)
        )

    @jax.jit
    def run_chain(key: jax.Array) -> jax.Array:
        warm_up = blackjax.window_adaptation(blackjax.nuts, compute_log_density)
        (state, parameters), _ = warm_up.run(key, jnp.asarray(problem.data), NUTS_WARM_UP_COUNT)
        kernel = blackjax.nuts(compute_log_density, **parameters)

        def advance_chain(state: object, key: jax.Array) -> tuple[object, jax.Array]:
            state, _ = kernel.step(key, state)
            return state, state.position

        return jax.lax.scan(
            advance_chain, state, jax.random.split(jax.random.fold_in(key, 1), NUTS_DRAW_COUNT)
        )[1]

    return np.array([run_chain(jax.random.key(index)) for index in range(CHAIN_COUNT)])


def sample_with_cuqipy(sampler_name: str, problem: Deconvolution) -> np.ndarray | None:
    """UGLA needs Laplace differences, and is approximate. CUQIpy's NUTS needs the gradient of Cauchy's."""
    import cuqi

    if (sampler_name == "UGLA") != (problem.distribution == "laplace"):
        return None
    shape = problem.data.shape
    geometry = cuqi.geometry.Image2D(shape) if len(shape) == 2 else cuqi.geometry.Continuous1D(shape[0])
    prior_class = cuqi.distribution.LMRF if problem.distribution == "laplace" else cuqi.distribution.CMRF
    x = prior_class(0, problem.scale, geometry=geometry, name="x")
    # The blur matrix is symmetric.
    model = cuqi.model.LinearModel(problem.blur, problem.blur, geometry, geometry)
    y = cuqi.distribution.Gaussian(model @ x, problem.noise_sd**2, name="y")
    target = cuqi.distribution.JointDistribution(x, y)(y=problem.data.ravel())

    class ScalarNUTS(cuqi.sampler.NUTS):
        """CUQIpy converts one-element arrays to numbers implicitly, which NumPy no longer allows."""

        def _nuts_target(self, state: np.ndarray) -> tuple[float, np.ndarray]:
            log_density, gradient = super()._nuts_target(state)
            return np.asarray(log_density).item(), gradient

        def _BuildTree(self, *arguments: object) -> object:
            *leading, log_slice_level, direction, depth, step = arguments
            return super()._BuildTree(*leading, np.asarray(log_slice_level).item(), direction, depth, step)

    sampler_class = ScalarNUTS if sampler_name == "NUTS" else cuqi.sampler.UGLA
    chains = []
    for _ in range(CHAIN_COUNT):
        sampler, start_time = (
            sampler_class(target, initial_point=problem.data.ravel()),
            time.perf_counter(),
        )
        with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(io.StringIO()):
            sampler.warmup(warm_up_count := 100)
            while (
                time.perf_counter() < start_time + CUQIPY_SECONDS
                or len(sampler.get_samples().samples.T) < 2 * warm_up_count
            ):
                sampler.sample(10)
        chains.append(sampler.get_samples().samples.T[warm_up_count:])
    return np.array([chain[: min(map(len, chains))] for chain in chains])


SAMPLERS: dict[str, Callable[[Deconvolution], np.ndarray | None]] = {
    "smoothda": sample_with_smoothda,
    "NUTS": sample_with_nuts,
    **{f"CUQIpy-{name}": partial(sample_with_cuqipy, name) for name in ("UGLA", "NUTS")},
}


def measure_sampler(name: str, axis_count: int, distribution: str, seed: int = 10) -> list[object]:
    problem, start_time = build_deconvolution(axis_count, distribution, seed), time.perf_counter()
    draws = SAMPLERS[name](problem)
    seconds = time.perf_counter() - start_time
    if draws is None:
        return []
    draws = np.moveaxis(draws.reshape(*draws.shape[:2], -1), -1, 0)
    ess = array_stats.ess(draws)
    return [
        f"{axis_count}-D, {distribution}",
        name,
        seconds,
        float(ess.min()),
        ess.min() / seconds,
        np.median(ess) / seconds,
    ]


if __name__ == "__main__":
    sample_with_smoothda(build_deconvolution(1, "laplace", 0))  # loads the compiled code
    rows = (
        measure_sampler(name, axis_count, distribution)
        for axis_count in (1, 2)
        for distribution in ("laplace", "cauchy")
        for name in sys.argv[1:] or SAMPLERS
    )
    header = [
        "problem",
        "sampler",
        "seconds",
        "minimum ESS",
        "minimum ESS per second",
        "median ESS per second",
    ]
    print_table("Edge-preserving priors", header, filter(None, rows))
