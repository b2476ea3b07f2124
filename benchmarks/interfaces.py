"""Time public API calls at several sizes, each in a new process on all cores with default thread counts."""

import sys
import tempfile
from collections.abc import Iterator

from timing import SMOOTHDA_EXECUTABLE, measure_subprocess, print_table

IMPORT_CODE = "import numpy as np; from problems import *;"
POSTERIOR_TEMPLATE = "from smoothda.mcmc import posterior; posterior({})"
FOUR_D_VAR_TEMPLATE = "from smoothda.variational import four_d_var; four_d_var({})"
LINEAR_PROBLEM_TEMPLATE = (
    "InverseProblem(np.random.default_rng(0).normal(size=(40, {0})).dot, Observations(np.ones(40), 0.1), "
    "PowerLawPrior(np.arange(1, {0} + 1) ** 2, Uniform(0.6, 3), InverseGamma(2, 1)))"
)
DIFFUSION_MAP_TEMPLATE = (
    "from smoothda.models import ConditionedDiffusion; from smoothda.variational import most_likely_path;"
    "most_likely_path(ConditionedDiffusion(duration=5, steps={}).given([2, 4], [1, -1], 0.1))"
)
PARTICLE_FILTER_TEMPLATE = (
    "from smoothda.filters import particle_filter; from smoothda.models import LinearSPDE;"
    "particle_filter(LinearSPDE(resolution=64), np.random.default_rng(0).normal(size=({}, 64)), 4.0, {})"
)
SPDE_POSTERIOR_TEMPLATE = (
    "from smoothda.spde import ParameterPosterior; from smoothda.mcmc import *;"
    "from smoothda.models import AdvectionDiffusion;"
    "model = AdvectionDiffusion({});"
    "data = model.simulate({}, np.random.default_rng(0), **SPDE_PARAMETERS)[1];"
    "sample(Independence(ParameterPosterior(model, data)), 1000, until=Convergence())"
)
SCATTERED_SENSORS_TEMPLATE = (
    "build_flow_problem('chaotic', 0, {}, sensors=np.random.default_rng(0).uniform(0, 6.28, ({}, 2)))"
)
CODE_BY_BENCHMARK = {
    "import the models": "",
    **{
        f"posterior, chaotic, n = {n}": POSTERIOR_TEMPLATE.format(f"build_flow_problem('chaotic', 0, n={n})")
        for n in (22, 128)
    },
    **{
        f"posterior, {sensor_count:,} sensors": POSTERIOR_TEMPLATE.format(
            SCATTERED_SENSORS_TEMPLATE.format(True, sensor_count)
        )
        for sensor_count in (100, 1000, 10_000)
    },
    "posterior, plain function, 2000 unknowns": POSTERIOR_TEMPLATE.format(
        LINEAR_PROBLEM_TEMPLATE.format(2000)
    ),
    "4D-Var, 5000 sensors": FOUR_D_VAR_TEMPLATE.format(SCATTERED_SENSORS_TEMPLATE.format(False, 5000)),
    "4D-Var, n = 256": FOUR_D_VAR_TEMPLATE.format("build_flow_problem('chaotic', 0, False, 256)"),
    "diffusion MAP, 1,000,000 steps": DIFFUSION_MAP_TEMPLATE.format(10**6),
    **{
        f"particle filter, {particle_count:,} particles, {cycle_count} cycles": (
            PARTICLE_FILTER_TEMPLATE.format(cycle_count, particle_count)
        )
        for particle_count, cycle_count in ((400, 100), (400, 5000), (100_000, 20))
    },
    "ensemble Kalman filter, 40 local members, 1000 variables, 100 cycles": (
        "from smoothda.filters import *; from smoothda.models import Lorenz96;"
        "model = Lorenz96(1000); generator = np.random.default_rng(0);"
        "data = generator.normal(simulate(model, 100, generator));"
        "ensemble_kalman_filter(model, data, 1.0, localisation=Localisation(15, range(1000), period=1000))"
    ),
    **{
        f"SPDE posterior, n = {n}, T = {time_count}": SPDE_POSTERIOR_TEMPLATE.format(n, time_count)
        for n, time_count in ((32, 20), (22, 2000), (100, 20))
    },
}


def generate_rows(cache_directory: str) -> Iterator[list[object]]:
    python_command = sys.executable, "-c"
    smallest_posterior_code = IMPORT_CODE + CODE_BY_BENCHMARK["posterior, chaotic, n = 22"]
    yield [
        "first posterior, with compilation",
        *measure_subprocess(*python_command, smallest_posterior_code, NUMBA_CACHE_DIR=cache_directory)[:2],
    ]
    for name, code in CODE_BY_BENCHMARK.items():
        yield [
            name,
            *measure_subprocess(*python_command, IMPORT_CODE + code, NUMBA_CACHE_DIR=cache_directory)[:2],
        ]
    yield ["`smoothda --help`", *measure_subprocess(SMOOTHDA_EXECUTABLE, "--help")[:2]]


with tempfile.TemporaryDirectory() as temporary_directory:
    print_table(
        "End-to-end process times", ["call", "seconds", "peak MB"], generate_rows(temporary_directory)
    )
