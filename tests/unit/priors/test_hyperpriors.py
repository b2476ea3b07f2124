"""Truncation of SciPy hyperpriors, and the summary's notes on hyperpriors that constrain the posterior."""

import numpy as np
import pytest
from scipy import stats

from smoothda.mcmc import posterior, summarise
from smoothda.observations import Observations
from smoothda.priors import InverseGamma, PowerLawPrior, Uniform
from smoothda.problem import InverseProblem


def test_scipy_hyperprior_is_truncated_to_valid_range():
    prior = PowerLawPrior([1.0], 1.0, stats.norm(1, 1))
    draws = posterior(InverseProblem(np.sin, Observations([np.nan], 1.0), prior))["posterior"]["beta2"]
    assert stats.kstest(draws.to_numpy().ravel(), stats.truncnorm(-1, np.inf, 1).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    ("alpha", "expected_note"),
    [
        (Uniform(0.5, 2), "piles up at its upper bound, 2"),
        (Uniform(4, 7), "piles up at its lower bound, 4"),
        (Uniform(1, 6), ""),
    ],
)
def test_summary_flags_posterior_concentrated_at_hyperprior_bound(alpha, expected_note):
    k = np.arange(1, 21)
    data = np.random.default_rng(0).normal(size=20) * k**-3.0
    problem = InverseProblem(lambda u: u, Observations(data, 1e-12), PowerLawPrior(k**2, alpha, 1.0))
    assert summarise(posterior(problem)).note["alpha"] == expected_note


def test_summary_flags_unidentified_hyperparameter():
    prior = PowerLawPrior([1.0, 4.0], stats.norm(2, 0.5), InverseGamma(2, 1))
    summary = summarise(posterior(InverseProblem(lambda u: u[:1], Observations([30.0], 1.0), prior)))
    assert list(summary.note[["alpha", "beta2"]]) == ["no narrower than its prior", ""]
