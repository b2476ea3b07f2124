"""The numerics of the particle filter study, each against an independent reference."""

import numpy as np
import pytest
from support.artifacts import ROOT

from smoothda.filters import AliasedKalman, kalman_filter
from smoothda.filters.aliased import SignalVariance
from smoothda_replication.studies.particle_collapse import case, scaling, scenarios
from smoothda_replication.studies.registry import load_plan

PLAN = load_plan({"scale": "smoke"}, ROOT)


def test_gridded_and_spectral_models_give_same_kalman_analyses():
    settings = PLAN.studies["particle_collapse"].settings.model_copy(
        update={"modes": scenarios.GRID_SIZES[1] + 1}
    )
    spectral_model = case.build_spectral_model(settings, 16)
    data = np.random.default_rng(0).normal(size=(5, 16))
    expected_means, expected_variances = AliasedKalman(spectral_model, np.full(16, 0.3)).run(
        data, scenarios.build_grid_points(1)[:, 0]
    )
    means, covariances = kalman_filter(
        scenarios.build_gridded_model(settings, spectral_model.points[:, None]), data, 0.3
    )
    assert means == pytest.approx(expected_means, abs=1e-9)
    assert np.einsum("tii->ti", covariances) == pytest.approx(expected_variances)


@pytest.mark.parametrize("proposal", case.PROPOSALS)
def test_mean_weight_of_large_ensemble_matches_exact_evidence(proposal):
    weak_signal = SignalVariance(np.full(5, 0.2), np.full(5, 0.1))
    weights = scaling.compute_relative_weights(
        PLAN.create_context("particle_collapse"), weak_signal, proposal, 20_000, 0
    )
    assert weights.mean() == pytest.approx(1, abs=0.03)
