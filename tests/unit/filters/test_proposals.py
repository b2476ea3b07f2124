"""Nonlinear observations and non-Gaussian likelihoods, against a filter by quadrature."""

import warnings
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats
from support.linear_filtering import (
    ERROR_COVARIANCE,
    LINEAR_MODEL,
    compute_log_marginal_likelihood,
    simulate_observations,
)

from smoothda.errors import CollapseWarning
from smoothda.filters import LinearGaussian, Localisation, StateSpace, analyses, particle_filter, simulate
from smoothda.mcmc import AdaptiveMetropolis, sample
from smoothda.models import Lorenz96

GRID = np.linspace(-7, 7, 2801)


def build_scalar_model(observe):
    def drift(states):
        return 0.3 + 0.7 * np.sin(states)

    return StateSpace(
        initial=lambda generator, count: generator.normal(size=(count, 1)),
        propagate=lambda generator, states: generator.normal(drift(states), 0.8),
        observe=observe,
        drift=drift,
        process_covariance=lambda: np.array([0.64]),
    )


def assert_matches_quadrature(result, model, data, compute_log_likelihood):
    transition = stats.norm.pdf(GRID[:, None], model.drift(GRID), 0.8) * (GRID[1] - GRID[0])
    masses = stats.norm.pdf(GRID) * (GRID[1] - GRID[0])
    for cycle, y in enumerate(data):
        masses = transition @ masses * np.exp(compute_log_likelihood(y, model.observe(GRID)))
        assert result.log_evidence[cycle] == pytest.approx(np.log(masses.sum()), abs=0.06)
        masses /= masses.sum()
        mean = masses @ GRID
        variance = masses @ (GRID - mean) ** 2
        assert result["mean"][cycle, 0] == pytest.approx(mean, abs=0.07 * variance**0.5)
        assert result["variance"][cycle, 0] == pytest.approx(variance, rel=0.15)


@pytest.mark.parametrize(
    "observe", [np.square, np.exp, lambda x: x**3], ids=["bimodal", "exponential", "cubic"]
)
def test_implicit_proposal_matches_quadrature_with_a_far_higher_ess(observe):
    model, generator = build_scalar_model(observe), np.random.default_rng(0)
    data = generator.normal(observe(simulate(model, 12, generator)), 0.1)
    result = particle_filter(model, data, 0.01, 8000, proposal="implicit")
    assert_matches_quadrature(
        result, model, data, lambda y, prediction: stats.norm.logpdf(y, prediction, 0.1)
    )
    assert result.ess.min() > 5 * particle_filter(model, data, 0.01, 8000).ess.min()


def test_implicit_proposal_is_nearly_optimal_for_linear_observations():
    arguments = LINEAR_MODEL, simulate_observations(), ERROR_COVARIANCE / 1e4, 2000
    implicit, optimal = (
        particle_filter(*arguments, proposal=name, threshold=1) for name in ("implicit", "optimal")
    )
    assert implicit.ess.mean() > 0.8 * optimal.ess.mean()


def test_implicit_proposal_resolves_single_precision_predictions():
    model = build_scalar_model(lambda states: np.float32(3000 + states))
    data = np.full((5, 1), 3000.5)
    assert particle_filter(model, data, 0.02**2, 400, proposal="implicit", threshold=1).ess.min() > 250


@pytest.mark.parametrize(
    ("observe", "likelihood", "draw"),
    [
        (np.exp, stats.poisson.logpmf, np.random.Generator.poisson),
        (np.copy, stats.cauchy.logpdf, lambda generator, x: x + generator.standard_cauchy(x.shape)),
        (np.copy, stats.expon.logpdf, lambda generator, x: x + generator.exponential(size=x.shape)),
    ],
    ids=["counts", "outliers", "bounded"],
)
def test_likelihood_matches_quadrature(observe, likelihood, draw):
    model, generator = build_scalar_model(observe), np.random.default_rng(0)
    data = draw(generator, observe(simulate(model, 12, generator)))
    assert_matches_quadrature(
        particle_filter(model, data, particles=30_000, likelihood=likelihood), model, data, likelihood
    )


def test_gaussian_likelihood_with_missing_values_equals_noise():
    data, sd = simulate_observations(), np.array([0.7, 0.9])
    result = particle_filter(LINEAR_MODEL, data, likelihood=lambda y, mean: stats.norm.logpdf(y, mean, sd))
    expected = particle_filter(LINEAR_MODEL, data, sd**2)
    for name in ("mean", "log_evidence"):
        np.testing.assert_allclose(result[name], expected[name], atol=1e-12)


def test_local_filter_tracks_lorenz96_through_heavy_tailed_errors():
    generator = np.random.default_rng(200)
    truth = simulate(Lorenz96(), 600, generator)
    data = truth + generator.standard_t(2, truth.shape)
    options = {"particles": 64, "truth": truth, "localisation": Localisation(10, range(40), period=40)}
    result = particle_filter(Lorenz96(), data, likelihood=lambda y, x: stats.t.logpdf(y, 2, x), **options)
    assert result.rmse[200:].mean() < 0.5


@pytest.mark.parametrize("proposal", ["standard", "optimal", "implicit"])
def test_marginal_likelihood_is_unbiased_for_that_of_the_kalman_filter(proposal):
    data = simulate_observations()
    estimates = [
        particle_filter(
            LINEAR_MODEL, data, ERROR_COVARIANCE, 100, proposal=proposal, seed=seed
        ).log_marginal_likelihood
        for seed in range(100)
    ]
    ratios = np.exp(np.array(estimates) - compute_log_marginal_likelihood(data))
    assert abs(ratios.mean() - 1) < 3 * stats.sem(ratios) < 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either noise or likelihood, got neither"),
        ({"noise": 1.0, "likelihood": stats.norm.logpdf}, "got both"),
        ({"likelihood": stats.norm.logpdf, "proposal": "implicit"}, 'requires proposal="standard"'),
        ({"likelihood": lambda y, x: stats.norm.logpdf(y, x).sum(axis=1)}, "a log density for each value"),
        (
            {"noise": 1.0, "proposal": "implicit", "localisation": Localisation(1, [0])},
            "localisation requires",
        ),
    ],
)
def test_unsupported_combination_is_rejected(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        particle_filter(build_scalar_model(np.copy), [[0.0]], **options)


def test_implicit_proposal_rejects_a_wrong_process_covariance():
    model = replace(build_scalar_model(np.exp), process_covariance=lambda: np.array([1.25]))
    with pytest.raises(ValueError, match="must return Q"):
        particle_filter(model, [[1.0]], 1.0, proposal="implicit")


def test_metropolis_chain_on_the_estimated_likelihood_has_the_exact_posterior():
    def build_model(persistence):
        return LinearGaussian([[persistence]], [[0.25]], [[1]], [0], [[1]])

    def compute_log_density(position):
        if not 0 < position[0] < 1:
            return -np.inf
        steps = analyses(
            build_model(position[0]), data, 0.5, 10, seed=np.random.default_rng(position.view(np.uint64))
        )
        return sum(analysis.log_evidence for analysis in steps)

    data = np.array([[2.0], [1.1], [1.9], [0.8], [1.5], [1.2]])
    target = SimpleNamespace(
        names=("persistence",),
        settings={},
        log_density=compute_log_density,
        values=list,
        start=lambda _: (np.array([0.8]), np.array([0.2])),
    )
    with warnings.catch_warnings(action="ignore", category=CollapseWarning):
        draws = sample(AdaptiveMetropolis(target), 1200)["posterior"]["persistence"]
    grid = np.linspace(0.005, 0.995, 100)
    masses = special.softmax(
        [compute_log_marginal_likelihood(data, build_model(x), np.array([[0.5]])) for x in grid]
    )
    sd = np.cov(grid, aweights=masses, ddof=0) ** 0.5
    assert draws.mean() == pytest.approx(masses @ grid, abs=0.2 * sd)
    assert draws.std() == pytest.approx(sd, rel=0.2)
