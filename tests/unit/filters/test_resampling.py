import numpy as np
import pytest

from smoothda.filters.resampling import RESAMPLING_SCHEMES


@pytest.mark.parametrize("draw_ancestors", RESAMPLING_SCHEMES.values())
def test_resampling_is_unbiased(draw_ancestors):
    weights, generator = np.array([0, 0.05, 0.5, 0, 0.17, 0.28, 0]), np.random.default_rng(0)
    mean_counts = np.mean(
        [np.bincount(draw_ancestors(weights, generator), minlength=7) for _ in range(8000)], axis=0
    )
    np.testing.assert_allclose(mean_counts, 7 * weights, rtol=0.06)
