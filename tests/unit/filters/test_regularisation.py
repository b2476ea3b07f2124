"""The default jitter: where it applies, and the posteriors that it preserves."""

import numpy as np
import pytest
from support.lorenz63 import LORENZ63

from smoothda.filters import LinearGaussian, StateSpace, analyses, kalman_filter, particle_filter, simulate
from smoothda.models import LinearSPDE

pytestmark = pytest.mark.filterwarnings("error::smoothda.errors.CollapseWarning")


def simulate_data(model, cycle_count, noise_sd):
    generator = np.random.default_rng(200)
    return generator.normal(model.observe(simulate(model, cycle_count, generator)), noise_sd)


def test_default_filter_tracks_lorenz63():
    """DAPPER's tuned filter has an RMSE of 0.38 with 100 particles, and an unregularised one about 11."""
    generator = np.random.default_rng(200)
    truth = simulate(LORENZ63, 500, generator)
    result = particle_filter(LORENZ63, generator.normal(truth, 2**0.5), 2.0, 100, truth=truth)
    assert result.rmse[64:].mean() < 0.45


@pytest.mark.parametrize(
    "basis", [np.eye(2), np.array([[1e6, 2e6], [-1e-3, 1e-3]])], ids=["aligned", "rotated"]
)
def test_static_parameter_matches_kalman_filter(basis):
    """In the rotated basis, the noise reaches both variables but not their static combination."""
    inverse = np.linalg.inv(basis)
    transition, innovation = basis @ [[0.5, 1], [0, 1]] @ inverse, np.outer(basis[:, 0], basis[:, 0])
    model = LinearGaussian(transition, innovation, inverse[:1], [0, 0], basis @ basis.T)
    data = simulate_data(model, 400, 0.5)
    means, covariances = kalman_filter(model, data, 0.25)
    *_, analysis = analyses(model, data, 0.25, 2000)
    offsets = analysis.particles @ inverse[1]
    expected_sd = np.sqrt(inverse[1] @ covariances[-1] @ inverse[1])
    assert analysis.weights @ offsets == pytest.approx(inverse[1] @ means[-1], abs=2 * expected_sd)
    assert np.cov(offsets, aweights=analysis.weights) ** 0.5 == pytest.approx(expected_sd, rel=0.3)


def test_variable_that_is_at_rest_initially_can_leave_its_initial_range():
    """The state is the position, velocity and constant acceleration of a body that starts from rest."""
    transition = np.eye(3) + 0.1 * np.eye(3, k=1)
    model = LinearGaussian(transition, np.zeros((3, 3)), [[1, 0, 0]], np.zeros(3), np.diag([1, 0, 1]))
    data = np.random.default_rng(0).normal(0.005 * np.arange(80) ** 2)[:, None]
    means, covariances = kalman_filter(model, data, 1.0)
    errors = particle_filter(model, data, 1.0)["mean"][-1] - means[-1]
    assert (abs(errors) < np.diag(covariances[-1]) ** 0.5).all()


def test_deterministic_oscillator_matches_kalman_filter():
    rotation = [[np.cos(0.3), np.sin(0.3)], [-np.sin(0.3), np.cos(0.3)]]
    model = LinearGaussian(rotation, np.zeros((2, 2)), [[1, 0]], [0, 0], 100 * np.eye(2))
    data = simulate_data(model, 1000, 1)
    means, covariances = kalman_filter(model, data, 1.0)
    result = particle_filter(model, data, 1.0).isel(cycle=-1)
    np.testing.assert_allclose(result["variance"], np.diag(covariances[-1]), rtol=0.35)
    np.testing.assert_allclose(result["mean"], means[-1], atol=0.5 * covariances[-1, 0, 0] ** 0.5)


@pytest.mark.parametrize(
    "model",
    [
        LinearGaussian(0.9 * np.eye(2), np.diag([1, 1e-12]), [[1, 1]], [0, 0], np.eye(2)),
        LinearGaussian([[1, 1], [0, 1]], np.diag([0, 1]), [[1, 0]], [0, 0], np.eye(2)),
        LinearSPDE(64, 4),
    ],
    ids=["full noise", "noise through the dynamics", "a mode at rest"],
)
def test_model_whose_noise_reaches_every_uncertain_direction_keeps_the_exact_filter(model):
    data = simulate_data(model, 20, 1)
    assert particle_filter(model, data, 1.0).identical(particle_filter(model, data, 1.0, jitter=0))


def test_jitter_keeps_parameters_in_their_support_and_categories_whole():
    """The state is (x, its noise sd, a category). The true sd is at its prior's lower bound."""

    def draw_initial(generator, count):
        return np.column_stack(
            [np.zeros(count), generator.uniform(0.5, 2, count), generator.integers(2, size=count)]
        )

    def propagate(generator, states):
        return np.column_stack([generator.normal(0, states[:, 1]), states[:, 1:]])

    data = np.random.default_rng(0).normal(0, np.hypot(0.5, 0.3), (200, 1))
    *_, analysis = analyses(
        StateSpace(draw_initial, propagate, lambda states: states[:, :1]), data, 0.09, 1000
    )
    _, sd, categories = analysis.particles.T
    assert 0.5 <= sd.min() < np.median(sd) < 0.6
    assert len(np.unique(sd)) == len(sd)
    assert set(categories) <= {0, 1}
