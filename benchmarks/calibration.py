"""Simulation-based calibration of each kind of prior and likelihood, with 40 or more unknowns.

A truth is drawn from the prior, and data from it. Under an exact sampler, the truth's rank among posterior
draws is uniform. Usage: python calibration.py [REPLICATE_COUNT [CASE ...]]
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

from timing import AVAILABLE_CORES, print_table

# isort: split
import numpy as np
from scipy import ndimage, stats

from smoothda.likelihoods import Censored, StudentT
from smoothda.mcmc import DifferenceGibbs, Hamiltonian, sample
from smoothda.mcmc.field_kernel import FieldState
from smoothda.observations import Observations
from smoothda.priors import (
    DifferencePrior,
    HeavyTailedPrior,
    InverseGamma,
    JointPrior,
    PowerLawPrior,
    ScatteredMaternPrior,
    Uniform,
)
from smoothda.priors.base import Prior
from smoothda.problem import InverseProblem

REPLICATE_COUNT = int(sys.argv[1]) if sys.argv[1:] else 100
SIZE, DRAW_COUNT = 40, 9
MATRIX = ndimage.gaussian_filter1d(np.eye(SIZE), 1.5, axis=0)[::2]
BASE = PowerLawPrior(np.arange(1, SIZE + 1), Uniform(0.5, 2), 1.0)
GROUPS = np.arange(len(MATRIX)) % 2


def blur(state: np.ndarray) -> np.ndarray:
    return MATRIX @ state


def compute_rates(field: np.ndarray, rate: float) -> np.ndarray:
    return rate * np.exp(MATRIX @ field)


def linearise_rates(field: np.ndarray, rate: float) -> tuple[np.ndarray, Any]:
    rates = compute_rates(field, rate)
    return rates, lambda weights: {"field": MATRIX.T @ (rates * weights), "rate": rates @ weights / rate}


blur.linearise = lambda state: (MATRIX @ state, MATRIX.dot, MATRIX.T.dot)
compute_rates.linearise = linearise_rates
#: The prior, the forward model, and the arguments of `Observations`.
CASES: dict[str, tuple[Prior, Any, dict[str, Any]]] = {
    "JointPrior, Poisson counts": (
        JointPrior(field=BASE, rate=stats.gamma(4, scale=3)),
        compute_rates,
        {"likelihood": stats.poisson.logpmf},
    ),
    "censored Student's t errors": (BASE, blur, {"likelihood": Censored(StudentT(4, 0.2), lower=0)}),
    "two noise groups": (BASE, blur, {"noise": InverseGamma(3, 0.1), "groups": GROUPS}),
    "Student's t coefficients": (HeavyTailedPrior(BASE, stats.t(3)), blur, {"noise": 0.04}),
    "α-stable coefficients": (HeavyTailedPrior(BASE, stats.levy_stable(1.5, 0)), blur, {"noise": 0.04}),
    "Laplace coefficients": (HeavyTailedPrior(BASE, stats.laplace()), blur, {"noise": 0.04}),
    "scattered Matérn": (
        ScatteredMaternPrior(
            np.random.default_rng(0).random((SIZE, 2)), Uniform(1.2, 3), Uniform(0.05, 0.5), 1.0
        ),
        blur,
        {"noise": 0.04},
    ),
    "Laplace differences": (DifferencePrior((SIZE,), "laplace", InverseGamma(4, 0.6)), blur, {"noise": 0.04}),
    "Cauchy differences": (DifferencePrior((SIZE,), "cauchy", 0.05), blur, {"noise": 0.04}),
}


def draw_bridge(generator: np.random.Generator, prior: DifferencePrior, scale: float) -> np.ndarray:
    """Draw a field exactly: independent steps, accepted by the density of the last one, back to 0."""
    distribution = stats.cauchy if prior.is_cauchy else stats.laplace
    paths = np.cumsum(distribution.rvs(size=(5000, SIZE), random_state=generator), axis=1)
    return scale * paths[generator.random(5000) * distribution.pdf(0) < distribution.pdf(paths[:, -1])][0]


def compute_ranks(name: str, seed: int) -> dict[str, int]:
    prior, forward, error_options = CASES[name]
    # Each case has its own truths, so that the rows are independent.
    seed += 10**6 * (1 + list(CASES).index(name))
    generator = np.random.default_rng([9, seed])
    # Its prior includes the groups' variances.
    template = InverseProblem(forward, Observations(np.ones(len(MATRIX)), **error_options), prior)
    theta = template.hierarchy.draw(generator)
    is_difference_prior = isinstance(prior, DifferencePrior)
    truth = (
        draw_bridge(generator, prior, theta.amplitude)
        if is_difference_prior
        else template.prior.draw_flat_state(generator, theta)
    )
    (values,) = template.observations.errors.simulate_values(
        generator, template.compute_outputs(truth)[None], np.ones(1)
    )
    problem = InverseProblem(forward, Observations(values, **error_options), prior)
    track = {"first": 0, "middle": SIZE // 2}
    kernel = (
        DifferenceGibbs(problem, track)
        if is_difference_prior
        else Hamiltonian(problem, 1, seed=seed, track=track, max_window=16)
    )
    thin = 40 if is_difference_prior else 8
    draws = sample(kernel, thin * (DRAW_COUNT + 2), chains=1, burn_in=2 * thin, thin=thin, keep=0, seed=seed)[
        "posterior"
    ]
    true_values = kernel.record(FieldState(truth, theta, problem.log_likelihood(truth)))
    return {
        key: int((draws[key] < value).sum())
        for key, value in zip(kernel.quantities, true_values, strict=True)
    }


def calibrate_case(name: str) -> list[object]:
    ranks = list(map(partial(compute_ranks, name), range(REPLICATE_COUNT)))
    p_values = {
        key: stats.chisquare(np.bincount([row[key] // 2 for row in ranks], minlength=5)).pvalue
        for key in ranks[0]
    }
    return [name, len(p_values), float(min(p_values.values())), min(p_values, key=p_values.get)]


if __name__ == "__main__":
    os.sched_setaffinity(0, AVAILABLE_CORES)
    with ProcessPoolExecutor(len(AVAILABLE_CORES)) as pool:
        header = ["case", "quantities", "smallest p-value", "its quantity"]
        print_table(
            f"Ranks of {REPLICATE_COUNT} truths", header, pool.map(calibrate_case, sys.argv[2:] or CASES)
        )
