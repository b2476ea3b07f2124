"""Detection of weight collapse and filter divergence, and their prevention by jitter."""

import numpy as np
import pytest
from support.lorenz96 import simulate_twin_experiment

from smoothda.errors import CollapseWarning
from smoothda.filters import StateSpace, particle_filter
from smoothda.generalized import Generalized

pytestmark = pytest.mark.filterwarnings("error::smoothda.errors.CollapseWarning")


@pytest.mark.parametrize("noise", [1.0, Generalized(1.0, 2.0, np.arange(40), period=40)])
def test_global_filter_reports_weight_collapse_on_lorenz96(noise):
    model, data, _ = simulate_twin_experiment(60)
    with pytest.warns(CollapseWarning, match="the ESS was below 2 in"):
        result = particle_filter(model, data, noise)
    assert result.attrs["collapsed"] == 1
    assert result.collapsed[-1]
    assert result.spread[-1] < 1e-6


def test_filter_reports_divergence_despite_high_ess():
    underdispersed_model = StateSpace(
        lambda generator, count: generator.normal(0, 1e-3, (count, 3)),
        lambda generator, x: generator.normal(x, 1e-3),
        lambda x: x,
    )
    with pytest.warns(CollapseWarning, match="median squared innovation"):
        assert particle_filter(underdispersed_model, np.full((12, 3), 5.0), 1.0).ess.min() > 100


def test_jitter_prevents_collapse_of_deterministic_model():
    model = StateSpace(
        lambda generator, count: generator.normal(size=(count, 1)), lambda _, x: x, lambda x: x
    )
    data = np.random.default_rng(0).normal(2.2, 0.1, (300, 1))
    with pytest.warns(CollapseWarning):
        particle_filter(model, data, 0.01, 100, jitter=0)
    final_summary = particle_filter(model, data, 0.01, 1000, jitter=0.3).isel(cycle=-1)
    assert final_summary.spread == pytest.approx(0.1 / 300**0.5, rel=0.3)
    assert final_summary["mean"].item() == pytest.approx(data.mean(), abs=0.006)
