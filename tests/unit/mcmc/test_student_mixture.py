"""The local move of the Student mixture."""

import numpy as np
from scipy import stats

from smoothda.mcmc.student_mixture import build_equal_weight_mixture


def test_local_draw_leaves_mixture_invariant():
    generator = np.random.default_rng(0)
    mixture = build_equal_weight_mixture(
        [np.zeros(2), np.array([2.0, 1])], [np.diag([0.3, 1]), np.array([[2.0, 0], [1, 0.5]])]
    )
    mixture = mixture._replace(weights=np.array([0.7, 0.3]))
    positions = initial_positions = mixture.draw(generator, 20_000)
    for _ in range(10):
        positions = mixture.draw_local(generator, positions)
    independent_draws = mixture.draw(generator, 20_000)
    assert (positions != initial_positions).all()
    for compute_statistic in (lambda x: x[:, 0], lambda x: x[:, 1], mixture.compute_log_density):
        assert (
            stats.ks_2samp(compute_statistic(positions), compute_statistic(independent_draws)).pvalue > 0.001
        )
