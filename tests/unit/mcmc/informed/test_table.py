import numpy as np
import pytest
from scipy import stats

from smoothda.mcmc.informed.proposal_table import AffineFrame, ProposalTable, build_mode_tables


def test_tables_resolve_two_modes_and_draws_match_tabulated_density():
    components = [
        stats.multivariate_normal(mean, [[0.002, 0.001], [0.001, 0.003]]) for mean in ([-2, 1], [1.5, -1])
    ]

    def compute_log_density(positions):
        points = np.moveaxis(positions, 0, -1)
        return np.logaddexp(components[0].logpdf(points) + 1, components[1].logpdf(points)).reshape(
            positions.shape[1:]
        )

    tables = build_mode_tables(AffineFrame(np.zeros(2), np.eye(2)), compute_log_density)
    np.testing.assert_allclose([table.log_mass for table in tables], [1, 0], atol=0.05)
    coarse_table = ProposalTable(AffineFrame(np.array([1.5, -1]), 0.1 * np.eye(2)), compute_log_density)
    positions = coarse_table.draw(np.random.default_rng(0).random((2, 40000)))
    assert np.exp(
        components[1].logpdf(positions.T) - coarse_table.compute_log_density(positions)
    ).mean() == pytest.approx(1, abs=0.01)
