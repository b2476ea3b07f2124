"""Pointwise likelihoods and groups with their own variances, against quadrature."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from support.quadrature import assert_matches_quadrature

from smoothda.likelihoods import Censored, StudentT
from smoothda.mcmc import Convergence, posterior
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, InverseGamma
from smoothda.problem import InverseProblem
from smoothda.variational import Laplace, four_d_var

DESIGN = np.column_stack([np.ones(6), np.linspace(-1, 1, 6)])
PRIOR = GaussianPrior(np.zeros(2), 1.0)
OPTIONS = {"starts": 16, "until": Convergence(ess=1000)}


def compute_censored_log_density(values, prediction):
    return np.where(
        values <= 0, stats.norm.logcdf(0, prediction, 0.5), stats.norm.logpdf(values, prediction, 0.5)
    )


#: The values, the likelihood, an independent form of it, and the map from the linear predictor.
CASES = {
    "counts": ([0, 0, 1, np.nan, 4, 9], stats.poisson.logpmf, stats.poisson.logpmf, np.exp),
    "outlier": (
        [0.1, 0.3, 0.2, 6.0, 0.7, 0.9],
        StudentT(3, 0.3),
        lambda y, p: stats.t.logpdf(y, 3, p, 0.3),
        np.copy,
    ),
    "censored": ([0, 0, 0, 0, 0.4, 1.3], Censored(0.25, lower=0), compute_censored_log_density, np.copy),
    "binary": ([0, 0, 1, 0, 1, 1], stats.bernoulli.logpmf, stats.bernoulli.logpmf, stats.logistic.cdf),
}


def build_case(name):
    values, likelihood, reference, link = CASES[name]

    def compute_log_posterior(intercept, slope):
        terms = reference(np.array(values), link(np.stack([intercept, slope], axis=-1) @ DESIGN.T))
        return np.sum(terms[..., ~np.isnan(values)], axis=-1) - (intercept**2 + slope**2) / 2

    observations = Observations(values, likelihood=likelihood)
    return InverseProblem(lambda state: link(DESIGN @ state), observations, PRIOR), compute_log_posterior


@pytest.mark.parametrize("name", CASES)
def test_posterior_matches_quadrature(name):
    problem, compute_log_posterior = build_case(name)
    result = posterior(problem, **OPTIONS)
    assert_matches_quadrature(result, ["u0", "u1"], compute_log_posterior, [np.linspace(-5, 5, 201)] * 2)
    assert result["posterior_predictive"]["y"].shape == result["log_likelihood"]["y"].shape


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("has_adjoint", [False, True])
def test_map_estimate_matches_direct_minimisation(name, has_adjoint):
    problem, compute_log_posterior = build_case(name)
    if has_adjoint:
        link = CASES[name][3]

        def linearise(state):
            slopes = (link(DESIGN @ state + 1e-6) - link(DESIGN @ state - 1e-6)) / 2e-6
            return link(DESIGN @ state), lambda cotangent: DESIGN.T @ (slopes * cotangent)

        problem.forward.linearise = linearise
    expected = optimize.minimize(lambda state: -compute_log_posterior(*state), np.zeros(2)).x
    np.testing.assert_allclose(four_d_var(problem).state, expected, atol=1e-4)


@given(st.floats(-6, 6), st.floats(-1e3, 1e3))
def test_gaussian_likelihood_gives_the_gaussian_laplace_approximation_in_any_units(log_unit, offset):
    unit = 10**log_unit
    values = unit * (offset + np.linspace(0, 1, 6))
    problems = [
        InverseProblem(lambda state: unit * (offset + DESIGN @ state), observations, PRIOR)
        for observations in (
            Observations(values, unit**2 / 4),
            Observations(values, likelihood=Censored(unit**2 / 4)),
        )
    ]
    np.testing.assert_allclose(*(Laplace(problem, [0.4, 0.5]).variance() for problem in problems), rtol=1e-3)


def test_censored_student_errors_have_unit_total_probability():
    likelihood, grid = Censored(StudentT(2, 0.7), lower=-1, upper=2), np.linspace(-1, 2, 3001)
    probabilities = np.exp(likelihood(grid, np.full(len(grid), 0.3)))
    assert probabilities[[0, -1]].sum() + 1e-3 * probabilities[1:-1].sum() == pytest.approx(1, abs=1e-3)


def test_group_variances_match_quadrature():
    values = np.array([0.52, 0.45, 0.49, 0.55, 2.0, -1.0, np.nan, 0.3])
    groups = ["gauge"] * 4 + ["radar"] * 3 + ["reference"]
    noise = {"gauge": stats.lognorm(2, scale=0.1), "radar": InverseGamma(3, 2), "reference": 0.04}

    def compute_log_posterior(level, gauge_variance):
        gauge_terms = stats.norm.logpdf(values[:4], level[..., None], gauge_variance[..., None] ** 0.5).sum(
            axis=-1
        )
        radar_term = -(3 + 1) * np.log(2 + np.sum((values[4:6] - level[..., None]) ** 2, axis=-1) / 2)
        prior_terms = noise["gauge"].logpdf(gauge_variance) - level**2 / 2
        return gauge_terms + radar_term + stats.norm.logpdf(0.3, level, 0.2) + prior_terms

    observations = Observations(values, noise, groups=groups)
    result = posterior(
        InverseProblem(lambda state: np.repeat(state, 8), observations, GaussianPrior([0.0], 1.0)), **OPTIONS
    )
    assert list(result["posterior"]) == ["log_likelihood", "noise_gauge", "noise_radar", "u0"]
    assert result["field"]["mean"].shape == (1,)
    axes = np.linspace(-0.5, 1.5, 801), np.geomspace(1e-5, 30, 300)
    assert_matches_quadrature(result, ["u0", "noise_gauge"], compute_log_posterior, axes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "neither"),
        ({"noise": 1.0, "likelihood": stats.poisson.logpmf}, "both"),
        ({"likelihood": stats.poisson.logpmf}, "the value 2.5"),
        ({"likelihood": lambda values, prediction: np.sum(values - prediction)}, "for each value"),
        ({"noise": {"a": 1.0}}, "needs groups"),
        ({"noise": {"a": 1.0}, "groups": ["a", "b"]}, r"lacks \['b'\]"),
        ({"noise": InverseGamma(2, 1), "groups": ["a", "b", "c"]}, "broadcast"),
        ({"likelihood": stats.poisson.pmf}, "pass logpmf"),
        ({"noise": InverseGamma(2, 1), "groups": [1, np.nan]}, "a label for each value"),
        ({"noise": stats.t(3)}, "pass a likelihood"),
    ],
)
def test_invalid_error_model_is_rejected(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Observations([1.0, 2.5], **options)


def test_map_estimate_with_group_variances_names_the_sampler():
    observations = Observations(np.ones(6), InverseGamma(2, 1), groups=np.arange(6) // 3)
    with pytest.raises(ValueError, match=r"noise_0 and noise_1.*posterior"):
        four_d_var(InverseProblem(DESIGN.dot, observations, PRIOR))


@pytest.mark.parametrize(
    "build_options",
    [
        lambda sd: {"noise": {"a": 0.01, "b": 1, "c": 100}, "groups": sd.station},
        lambda sd: {"likelihood": StudentT(1e6, sd)},
        lambda sd: {"likelihood": Censored(sd**2, upper=1e3 * sd)},
    ],
)
def test_labelled_parameters_follow_their_dimension_and_labels(build_options):
    values = xr.DataArray(np.ones((3, 3)), {"station": list("abc"), "time": range(3)})
    sd = xr.DataArray([10, 1, 0.1], {"station": list("cba")})
    problem = InverseProblem(
        lambda state: state.reshape(3, 3),
        Observations(values, **build_options(sd)),
        GaussianPrior(np.zeros(9), 1.0),
    )
    np.testing.assert_allclose(four_d_var(problem).state, np.repeat([1 / 1.01, 1 / 2, 1 / 101], 3), rtol=1e-3)
