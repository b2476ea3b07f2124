"""The informed sampler's mode search."""

import numpy as np
import pytest
from support.known_posteriors import KNOWN_POSTERIORS

from smoothda.mcmc import Informed


@pytest.mark.parametrize(
    ("problem_name", "seed", "expected_locations"),
    [
        ("a needle", 5, [2.188, 2.212]),
        ("two distant needles", 0, [-2.3, 2.2]),
        ("a needle beside a broad mode", 0, [0.5, 3.213]),
        ("a needle, 100 unknowns", 0, [2.188, 2.212]),
    ],
)
def test_search_finds_modes_with_small_basins(problem_name, seed, expected_locations):
    modes = Informed(
        KNOWN_POSTERIORS[problem_name].build_problem(), starts=128, seed=seed
    ).search_result.modes
    np.testing.assert_allclose(
        sorted(mode.minimum.state[0] for mode in modes), expected_locations, atol=0.002
    )
