"""Compare `posterior` with NUTS and pCN on three elliptic inverse problems, set-up and warm-up included.

Usage: python elliptic.py [poisson|rod|plate|nutpie|blackjax|pcn|workers ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from timing import AVAILABLE_CORES, print_table

# isort: split
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from support.elliptic import PoissonBenchmarkModel
from support.problems import build_darcy_problem

from smoothda.mcmc import PCN, posterior, sample, summarise
from smoothda.mcmc.diagnostics import compute_diagnostics
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior
from smoothda.problem import InverseProblem

DIRECTORY = Path(__file__).parent
#: nutpie has no wheels for Python 3.15.
NUTS_PYTHONS = {"nutpie": DIRECTORY.parent / ".venv-python3.14/bin/python", "blackjax": sys.executable}
NUTS_DRAW_COUNTS = {"poisson": 1000, "rod": 200}
PCN_ITERATION_COUNT = 600_000
PRECISE_RELATIVE_ERROR = 1e-3
SOLVE_SECONDS = 0.01  # of the model that workers share
HEADER = ["problem", "sampler", "solves", "seconds", "maximum R-hat", "minimum bulk ESS", "minimum tail ESS"]
type Row = list[object]


def build_poisson_problem(noise_sd: float = 0.05, seed: int | None = None) -> InverseProblem:
    """Return the published problem, or one whose true ln θ is drawn with `seed`."""
    model, data = PoissonBenchmarkModel(), np.loadtxt(DIRECTORY / "data/poisson_measurements.txt").ravel()
    if seed is not None:
        generator = np.random.default_rng(seed)
        data = generator.normal(model(generator.standard_normal(64)), noise_sd)
    # The published density exp(-(ln θ)² / 8) is one of θ, so ln θ has the mean 4.
    return InverseProblem(model, Observations(data, noise_sd**2), GaussianPrior(np.full(64, 4.0), 4.0))


#: The sampler was developed on other seeds than those from 10.
PROBLEMS: dict[str, dict[str, Callable[[], InverseProblem]]] = {
    "poisson": {
        "Poisson, published": build_poisson_problem,
        "Poisson, another truth": partial(build_poisson_problem, 0.05, 10),
        "Poisson, noise sd 0.02": partial(build_poisson_problem, 0.02, 11),
    },
    "rod": {
        "Darcy, 100 cells": partial(build_darcy_problem, (100,), 0.01, 0),
        "Darcy, 400 cells": partial(build_darcy_problem, (400,), 0.01, 10),
        "Darcy, 100 cells, 3% noise": partial(build_darcy_problem, (100,), 0.03, 11),
        "Darcy, 100 cells, 0.5% noise": partial(build_darcy_problem, (100,), 0.005, 12),
    },
    "plate": {
        "Darcy, 24 × 24": partial(build_darcy_problem, (24, 24), 0.01, 0),
        "Darcy, 18 × 18, 2% noise": partial(build_darcy_problem, (18, 18), 0.02, 10),
    },
}


def build_row(name: str, sampler: str, solve_count: int, seconds: float, table: pd.DataFrame) -> Row:
    return [
        name,
        sampler,
        solve_count,
        seconds,
        f"{table.rhat.max():.3f}",
        table.ess_bulk.min(),
        table.ess_tail.min(),
    ]


def compare_published_means(sampler: str, log_theta: np.ndarray) -> None:
    """Print how the means of θ in `log_theta` (coefficient, chain, draw) differ from the published ones.

    Where the published mean itself is imprecise, rare large values dominate it. A short chain then
    underestimates both that mean and its standard error.
    """
    published_means, double_errors = np.loadtxt(DIRECTORY / "data/poisson_means.txt").T
    means, errors = np.exp(log_theta).mean(axis=(1, 2)), array_stats.mcse(np.exp(log_theta))
    is_precise = double_errors < PRECISE_RELATIVE_ERROR * published_means
    z_scores = ((means - published_means) / np.hypot(errors, double_errors / 2))[is_precise]
    ratios = np.quantile((means / published_means)[~is_precise], [0, 0.5, 1])
    print(
        f"{sampler}: the {is_precise.sum()} precise means have z-scores of RMS "
        f"{np.sqrt(np.mean(z_scores**2)):.2f} and maximum {np.abs(z_scores).max():.1f}. "
        f"The others' minimum, median and maximum ratios are {ratios.round(2)}",
        file=sys.stderr,
    )


def run_posteriors(family: str) -> Iterator[Row]:
    for name, build_problem in PROBLEMS[family].items():
        problem, start_time = build_problem(), time.process_time()
        result = posterior(problem, progress=False)
        seconds = time.process_time() - start_time
        if build_problem is build_poisson_problem:
            compare_published_means(
                "posterior", np.array([result["posterior"][f"u{index}"] for index in range(64)])
            )
        yield build_row(name, "posterior", problem.solves, seconds, summarise(result))


def run_nuts(sampler: str) -> Iterator[Row]:
    python = NUTS_PYTHONS[sampler]
    for family, draw_count in NUTS_DRAW_COUNTS.items():
        name, build_problem = next(iter(PROBLEMS[family].items()))
        observations = build_problem().observations
        with tempfile.TemporaryDirectory() as directory:
            paths = f"{directory}/input.npz", f"{directory}/output.npz"
            np.savez(paths[0], data=observations.values, noise_variance=observations.covariance.variance)
            subprocess.run(
                [python, DIRECTORY / "nuts.py", sampler, family, *paths, str(draw_count)], check=True
            )
            output = dict(np.load(paths[1]))
        if family == "poisson":
            compare_published_means(sampler, 4 + 2 * np.moveaxis(output["draws"], -1, 0))
        table = compute_diagnostics(dict(enumerate(np.moveaxis(output["draws"], -1, 0))))
        yield build_row(name, sampler, int(output["solves"]), float(output["seconds"]), table)


def run_pcn() -> Iterator[Row]:
    name, build_problem = next(iter(PROBLEMS["plate"].items()))
    problem, start_time = build_problem(), time.perf_counter()
    result = sample(PCN(problem), PCN_ITERATION_COUNT, thin=100, progress=False)
    yield build_row(name, "tuned pCN", problem.solves, time.perf_counter() - start_time, summarise(result))


def run_workers() -> Iterator[Row]:
    """Sample a nonlinear problem whose model holds the GIL for `SOLVE_SECONDS` of CPU time."""
    matrix = np.random.default_rng(0).normal(size=(10, 30))

    def solve_slowly(state: np.ndarray) -> np.ndarray:
        end_time = time.process_time() + SOLVE_SECONDS
        while time.process_time() < end_time:
            pass
        return np.arcsinh(matrix @ state)

    os.sched_setaffinity(0, AVAILABLE_CORES)
    for worker_count in (1, 2):
        prior = GaussianPrior(np.zeros(30), np.arange(1, 31) ** -2.0)
        problem = InverseProblem(solve_slowly, Observations(solve_slowly(prior.std), 0.05**2), prior)
        start_time = time.perf_counter()
        result = posterior(problem, progress=False, workers=worker_count)
        seconds = time.perf_counter() - start_time
        yield build_row("10 ms model", f"workers={worker_count}", problem.solves, seconds, summarise(result))


if __name__ == "__main__":
    benchmarks = {family: partial(run_posteriors, family) for family in PROBLEMS}
    benchmarks |= {sampler: partial(run_nuts, sampler) for sampler in NUTS_PYTHONS} | {
        "pcn": run_pcn,
        "workers": run_workers,
    }
    print_table(
        "Elliptic problems",
        HEADER,
        (row for name in sys.argv[1:] or benchmarks for row in benchmarks[name]()),
    )
