import numpy as np
import pytest

from smoothda._utils.normals import draw_standard_normals


@pytest.mark.parametrize("bit_generator_type", [np.random.SFC64, np.random.PCG64])
def test_normals_and_final_generator_state_match_numpy(bit_generator_type):
    actual, expected = np.random.Generator(bit_generator_type(3)), np.random.Generator(bit_generator_type(3))
    for count in (0, 1, 300_000, 7):
        np.testing.assert_array_equal(draw_standard_normals(actual, count), expected.standard_normal(count))
        assert actual.integers(2**20) == expected.integers(2**20)
