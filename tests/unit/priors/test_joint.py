"""Named blocks, heavy-tailed coefficients and the quantile map."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import special, stats
from support.quadrature import assert_matches_quadrature

from smoothda import results
from smoothda.mcmc import PCN, Convergence, Hamiltonian, Informed, Tempered, posterior, sample
from smoothda.observations import Observations
from smoothda.plots import posterior_figure
from smoothda.priors import (
    GaussianPrior,
    HeavyTailedPrior,
    InverseGamma,
    JointPrior,
    MaternPrior,
    PowerLawPrior,
    Uniform,
)
from smoothda.priors.hyperpriors import validate_distribution
from smoothda.priors.quantile_map import QuantileMap
from smoothda.problem import InverseProblem
from smoothda.variational import Laplace, four_d_var

OPTIONS = {"starts": 16, "until": Convergence(ess=1000)}
TIMES, DECAY_DATA = np.array([0.0, 1, 3]), np.array([1.4, 0.6, 0.3])
DECAY_PRIORS = {"level": stats.norm(1, 2), "rate": stats.gamma(2)}


def decay(level, rate):
    return level * np.exp(-rate * TIMES)


def build_decay_problem():
    return InverseProblem(decay, Observations(DECAY_DATA, 0.2**2), JointPrior(**DECAY_PRIORS))


@pytest.mark.parametrize(
    "distribution",
    [
        stats.norm(1e6, 3),
        stats.cauchy(),
        stats.laplace(),
        stats.beta(2, 5),
        stats.beta(0.3, 0.9),
        stats.uniform(1e6, 10),
        stats.uniform(-1, 3),
        stats.gamma(0.3),
        stats.weibull_max(2),
        stats.levy_stable(1.5, 0),
        stats.levy_stable(0.7, 0, 1, 2),
    ],
    ids=lambda distribution: distribution.dist.name,
)
def test_quantile_map_matches_scipy(distribution):
    quantile_map, normals = (
        QuantileMap(validate_distribution("prior", distribution)),
        np.linspace(-3.51, 3.47, 15),
    )
    values, slopes = quantile_map.transform_normals(normals)
    # SciPy's stable distribution is inaccurate in the far tails.
    is_central = np.abs(values - distribution.median()) < 100
    np.testing.assert_allclose(
        distribution.cdf(values[is_central]), special.ndtr(normals[is_central]), rtol=1e-4
    )
    np.testing.assert_allclose(
        (slopes * distribution.pdf(values))[is_central], stats.norm.pdf(normals[is_central]), rtol=5e-3
    )
    np.testing.assert_allclose(quantile_map.invert_values(values), normals, atol=1e-5)


@pytest.mark.parametrize(
    "sample_posterior",
    [
        lambda problem: posterior(problem, **OPTIONS),
        lambda problem: sample(PCN(problem, start={"level": 1, "rate": 1}), 12_000),
        lambda problem: sample(Tempered(problem), 400),
    ],
)
def test_named_scalars_match_quadrature(sample_posterior):
    def compute_log_posterior(level, rate):
        misfits = np.sum((decay(level[..., None], rate[..., None]) - DECAY_DATA) ** 2, axis=-1)
        return (
            -misfits / (2 * 0.2**2) + DECAY_PRIORS["level"].logpdf(level) + DECAY_PRIORS["rate"].logpdf(rate)
        )

    axes = np.linspace(0, 3, 301), np.linspace(0.005, 12, 1200)
    assert_matches_quadrature(
        sample_posterior(build_decay_problem()), ["level", "rate"], compute_log_posterior, axes
    )


def test_hyperparameters_of_two_blocks_match_quadrature():
    """The first is in θ, and the second is non-centred."""
    eigenvalues, data = np.array([1.0, 2, 5]), np.array([2.5, -0.4, 0.9])
    prior = JointPrior(
        signal=PowerLawPrior(eigenvalues, 1.0, InverseGamma(3, 2)),
        bias=PowerLawPrior(eigenvalues, Uniform(0, 3), 2.0),
    )

    def compute_log_posterior(beta2, alpha):
        variances = beta2[..., None] / eigenvalues + 2 * eigenvalues ** -alpha[..., None] + 0.5
        return stats.norm.logpdf(data, 0, variances**0.5).sum(axis=-1) + stats.invgamma.logpdf(
            beta2, 3, scale=2
        )

    def forward(signal, bias):
        return signal + bias

    forward.linearise = lambda signal, bias: (
        signal + bias,
        lambda weights: {"signal": weights, "bias": weights},
    )
    kernel = Hamiltonian(InverseProblem(forward, Observations(data, 0.5), prior), starts=1, max_window=16)
    result = sample(kernel, 350, burn_in=0)
    axes = np.geomspace(0.05, 100, 300), np.linspace(0.005, 2.995, 300)
    assert_matches_quadrature(result, ["signal_beta2", "bias_alpha"], compute_log_posterior, axes)


@pytest.mark.parametrize("distribution", [stats.t(2), stats.laplace()], ids=["t", "laplace"])
def test_heavy_tailed_coefficient_and_its_smoothness_match_quadrature(distribution):
    prior = HeavyTailedPrior(PowerLawPrior([9.0], Uniform(0, 2), 1.0), distribution)

    def compute_log_posterior(value, alpha):
        return stats.norm.logpdf(2.0, value, 0.5) + distribution.logpdf(value * 3**alpha) + alpha * np.log(3)

    result = posterior(InverseProblem(np.copy, Observations([2.0], 0.25), prior), **OPTIONS)
    assert_matches_quadrature(
        result,
        ["u0", "alpha"],
        compute_log_posterior,
        (np.linspace(-2, 5, 1401), np.linspace(0.005, 1.995, 200)),
    )


def build_mixed_prior():
    field = MaternPrior({"depth": 5, "time": 4}, Uniform(1.5, 3), 0.3, 1.0)
    spikes = HeavyTailedPrior(MaternPrior((6,), Uniform(1, 2), stats.loguniform(0.1, 1), 1.0), stats.t(3))
    return JointPrior(gain=stats.lognorm(0.3), field=field, spikes=spikes)


def test_linearised_state_matches_finite_differences_and_its_transpose():
    prior, generator = build_mixed_prior(), np.random.default_rng(0)
    point, direction = generator.normal(size=(2, prior.coefficient_count))
    derivative, cotangent = prior.linearise_state(point), generator.normal(size=prior.dimension)
    high, low = prior.compute_state(point + np.outer([1e-6, -1e-6], direction))
    np.testing.assert_allclose(derivative.apply(direction), (high - low) / 2e-6, atol=1e-6)
    assert cotangent @ derivative.apply(direction) == pytest.approx(
        derivative.apply_transpose(cotangent) @ direction
    )


def test_result_has_each_block_by_name_and_can_be_stored(tmp_path):
    def forward(gain, field, spikes):
        return gain * field[:, 0] + spikes[:5]

    problem = InverseProblem(forward, Observations(np.ones(5), 1.0), prior := build_mixed_prior())
    assert np.isfinite(problem.log_likelihood(prior.draw(np.random.default_rng(0))))
    result = sample(Informed(problem, starts=1), 30)
    with ThreadPoolExecutor(2) as executor:
        assert sample(Informed(problem, starts=1), 30, workers=executor).equals(result)
    results.save(result, tmp_path / "result.nc")
    assert results.load(tmp_path / "result.nc").equals(result)
    assert {"gain", "field_alpha", "spikes_alpha", "spikes_range"} < set(result["posterior"])
    assert result["field"]["field"]["states"].dims == ("chain", "kept", "depth", "time")
    assert result["field"]["gain"]["mean"] == pytest.approx(result["posterior"]["gain"].mean())
    labels = [axes.get_title() or axes.get_xlabel() for axes in posterior_figure(result).axes]
    assert "Posterior sd of spikes" in labels


def test_map_estimate_and_variance_of_log_normal_scalar_match_closed_form():
    prior = JointPrior(rate=stats.lognorm(1), offset=GaussianPrior(np.zeros(2), 1.0))
    problem = InverseProblem(
        lambda rate, offset: np.append(np.log(rate), offset), Observations([2.0, 1, 0], 1.0), prior
    )
    state = four_d_var(problem).state
    assert state["rate"] == pytest.approx(np.e, rel=1e-4)
    approximation = Laplace(problem, state)
    assert approximation.variance()["rate"] == pytest.approx(np.e**2 / 2, rel=1e-3)
    np.testing.assert_allclose(approximation.variance()["offset"], 0.5, rtol=1e-5)
    draws = approximation.draw(np.random.default_rng(0), 2000)["rate"]
    assert stats.kstest(np.log(draws), stats.norm(1, 0.5**0.5).cdf).pvalue > 1e-3


@pytest.mark.parametrize(
    "distribution", [stats.loguniform(1e-6, 1e6), stats.uniform(0, 1e3), InverseGamma(0.01, 0.01)]
)
def test_finite_differences_stay_inside_the_support_of_a_vague_scalar(distribution):
    problem = InverseProblem(lambda k: math.log(k), Observations(-3.0, 1e-4), JointPrior(k=distribution))
    assert four_d_var(problem).state["k"] == pytest.approx(math.exp(-3), rel=0.01)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: JointPrior(rate=3.0), "block rate must be a frozen"),
        (lambda: JointPrior(rate=stats.poisson(3)), "continuous"),
        (lambda: JointPrior(rate=stats.norm([0, 1])), "scalar parameters"),
        (lambda: JointPrior(draw=stats.norm()), "must not use the names"),
        (lambda: HeavyTailedPrior(build_mixed_prior(), stats.t(3)), "base must be a Gaussian prior"),
        (lambda: four_d_var(build_decay_problem(), start={"level": 1}), "keys"),
        (lambda: four_d_var(build_decay_problem(), start={"level": 1, "rate": -1}), "support"),
    ],
)
def test_invalid_block_is_rejected(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
