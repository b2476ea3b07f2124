"""The local particle filter."""

import numpy as np
import pytest
from scipy import stats
from support.lorenz96 import simulate_twin_experiment

from smoothda.errors import CollapseWarning
from smoothda.filters import (
    LinearGaussian,
    Localisation,
    StateSpace,
    analyses,
    kalman_filter,
    particle_filter,
    simulate,
)

pytestmark = pytest.mark.filterwarnings("error::smoothda.errors.CollapseWarning")


def test_local_filter_is_accurate_and_calibrated_on_lorenz96():
    model, data, truth = simulate_twin_experiment(700)
    result = particle_filter(
        model, data, 1.0, 64, truth=truth, localisation=Localisation(10, np.arange(40), period=40)
    )
    time_average = result.isel(cycle=slice(100, None)).mean()
    assert time_average.rmse < 0.27
    assert time_average.spread / time_average.rmse == pytest.approx(1, abs=0.25)
    assert result.attrs["collapsed"] == 0


def test_optimal_transport_matches_cdf_of_skewed_posterior():
    model = StateSpace(
        lambda generator, count: generator.normal(size=(count, 1)),
        lambda generator, x: generator.normal(x, 1e-6),
        np.exp,
    )
    analysis = next(analyses(model, [[0.5]], 1.0, 20000, localisation=Localisation(1, [0.0])))
    grid = np.linspace(-6, 6, 4001)
    cdf = np.cumsum(stats.norm.pdf(grid) * stats.norm.pdf(np.exp(grid), 0.5))
    assert (
        stats.kstest(analysis.particles[:, 0], lambda x: np.interp(x, grid, cdf / cdf[-1])).statistic < 0.015
    )


@pytest.mark.parametrize("proposal", ["standard", "optimal"])
def test_local_filter_matches_kalman_on_independent_variables_where_global_filter_collapses(proposal):
    identity, generator = np.eye(50), np.random.default_rng(0)
    model = LinearGaussian(0.9 * identity, 0.2 * identity, identity, np.zeros(50), identity)
    data = generator.normal(simulate(model, 12, generator), 0.6)
    data[generator.random(data.shape) < 0.2] = np.nan
    data[5] = np.nan
    means, covariances = kalman_filter(model, data, 0.36)
    result = particle_filter(
        model, data, 0.36, 2000, proposal=proposal, localisation=Localisation(0.5, np.arange(50))
    )
    variances = np.einsum("tii->ti", covariances)
    assert np.sqrt(((result["mean"] - means) ** 2 / variances).mean()) < 0.07
    assert (result["variance"] / variances).mean() == pytest.approx(1, abs=0.03)
    with pytest.warns(CollapseWarning):
        particle_filter(model, data, 0.36, 200)


def test_moving_station_updates_only_variables_within_radius():
    identity = np.eye(6)

    def build_model(cycle):
        return LinearGaussian(identity, 1e-6 * identity, identity[[2 * cycle]], np.zeros(6), identity)

    localisation = Localisation(0.9, np.arange(6), lambda cycle: [2 * cycle])
    result = particle_filter(build_model, np.ones((3, 1)), 0.25, 4000, localisation=localisation)
    np.testing.assert_allclose(result["variance"][-1], [0.2, 1] * 3, rtol=0.12)


def test_localisation_size_mismatch_raises_descriptive_error():
    model, data, _ = simulate_twin_experiment(2)
    with pytest.raises(ValueError, match="localisation has 39 variables"):
        particle_filter(model, data, 1.0, localisation=Localisation(5, np.arange(39)))
