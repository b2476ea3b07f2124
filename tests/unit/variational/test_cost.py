import numpy as np
import pytest
from support.map_cases import build_flow_problem

from smoothda.variational.cost import CostFunction


@pytest.mark.parametrize("noise_divisor", [1, 1024])
def test_gradient_passes_taylor_test(noise_divisor):
    problem, whitened_truth, _ = build_flow_problem(noise_divisor=noise_divisor)
    cost, direction = CostFunction(problem), np.random.default_rng(1).standard_normal(len(whitened_truth))
    value, gradient = cost.compute_value_and_gradient(whitened_truth)
    step_sizes = 1e-2 / noise_divisor / 2.0 ** np.arange(4)
    remainders = [
        cost.compute_value_and_gradient(whitened_truth + h * direction)[0] - value - h * gradient @ direction
        for h in step_sizes
    ]
    np.testing.assert_allclose(np.diff(np.log2(np.abs(remainders))), -2, atol=0.05)
