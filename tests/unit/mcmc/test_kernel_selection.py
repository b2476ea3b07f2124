"""The default sampler, on posteriors where chains can converge to an incorrect distribution."""

import numpy as np
import pytest
import xarray as xr
from scipy import ndimage
from support.known_posteriors import KNOWN_POSTERIORS, list_distribution_mismatches
from support.problems import HYPERPRIORS, build_linear_problem, compute_z_score

from smoothda.errors import NotConvergedError
from smoothda.mcmc import PCN, posterior, sample, summarise
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, PowerLawPrior
from smoothda.problem import InverseProblem

TESTED_PROBLEM_NAMES = [
    "two signs, vague prior",
    "two close signs",
    "three roots",
    "a needle",
    "a staircase",
    "sine",
    "fast sine",
    "ring",
    "small noise, 50 unknowns",
    "unrecorded signs, 300 unknowns",
    "two signs, α free",
]


@pytest.mark.parametrize("problem_name", TESTED_PROBLEM_NAMES)
def test_posterior_matches_exact_distribution(problem_name):
    known_posterior = KNOWN_POSTERIORS[problem_name]
    assert (
        list_distribution_mismatches(
            posterior(known_posterior.build_problem(), seed=101), known_posterior.compute_exact_cdfs()
        )
        == []
    )


def test_distribution_check_detects_missed_mode():
    known_posterior = KNOWN_POSTERIORS["three roots"]
    result = sample(PCN(known_posterior.build_problem(), step=0.005, start=[-0.347]), 2000)
    assert list_distribution_mismatches(result, known_posterior.compute_exact_cdfs())


def test_posterior_visits_all_sixteen_modes():
    problem = InverseProblem(np.square, Observations(np.ones(4), 0.01), GaussianPrior(np.zeros(4), 1.0))
    signs = np.sign(posterior(problem)["field"]["states"].to_numpy().reshape(-1, 4))
    assert len(np.unique(signs, axis=0)) == 16
    np.testing.assert_allclose(signs.mean(axis=0), 0, atol=0.2)


def test_low_noise_linear_deblurring_matches_closed_form():
    generator, k = np.random.default_rng(0), np.arange(1, 17)
    sine_basis = np.kron(*[np.sin(np.outer(k - 0.5, k) * np.pi / 16)] * 2)
    blurred_basis = ndimage.gaussian_filter(sine_basis.reshape(16, 16, -1), (1, 1, 0)).reshape(256, -1)
    matrix = blurred_basis[generator.choice(256, 60, replace=False)]
    prior = PowerLawPrior(np.add.outer(k**2, k**2).ravel(), 2.0, 1.0)
    signal = matrix @ prior.draw(generator)
    noise_variance = (0.002 * signal.std()) ** 2
    data = generator.normal(signal, noise_variance**0.5)
    covariance = np.linalg.inv(np.diag(prior.std(2, 1) ** -2) + matrix.T @ matrix / noise_variance)
    field = posterior(InverseProblem(matrix.dot, Observations(data, noise_variance), prior))["field"]
    errors = (field["mean"] - covariance @ matrix.T @ data / noise_variance) / np.diag(covariance) ** 0.5
    assert np.abs(errors).max() < 0.15
    np.testing.assert_allclose(field["variance"], np.diag(covariance), rtol=0.2)


def test_posterior_equals_prior_if_all_data_are_missing():
    summary = summarise(posterior(build_linear_problem(*HYPERPRIORS, data=np.full(3, np.nan))))
    assert compute_z_score(summary.loc["alpha"], 2.5) < 4
    assert summary.sd["alpha"] == pytest.approx(0.75**0.5, rel=0.05)


def test_posterior_raises_if_model_always_fails():
    problem = InverseProblem(lambda u: np.nan * u, Observations([1.0], 1.0), GaussianPrior([0.0], 1.0))
    with pytest.raises(FloatingPointError, match="failed at each"):
        posterior(problem)


def test_too_many_narrow_modes_raise_error_with_partial_result():
    problem = InverseProblem(np.square, Observations(np.ones(40), 1e-8), GaussianPrior(np.zeros(40), 1.0))
    with pytest.raises(NotConvergedError, match="modes") as exception_info:
        posterior(problem, iterations=20)
    assert isinstance(exception_info.value.result, xr.DataTree)


def test_posterior_shows_search_progress_and_forwards_options(capsys):
    result = posterior(build_linear_problem(), starts=3, rank=2, track={"last": 5}, progress=True)
    assert "Searching for modes" in capsys.readouterr().err
    assert list(result["posterior"]) == ["log_likelihood", "last"]


def test_oversized_state_is_rejected_before_any_solve():
    problem = InverseProblem(
        lambda u: u[:3], Observations(np.ones(3), 1.0), GaussianPrior(np.zeros(400_000), 1.0)
    )
    with pytest.raises(ValueError, match="stored states"):
        posterior(problem)
    assert problem.solves == 0
