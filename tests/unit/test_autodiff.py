"""Models whose adjoint is automatic, and models that have no tangent."""

import numpy as np
import pytest
from scipy import stats
from support.problems import OBSERVATION_MATRIX

from smoothda.autodiff import JaxModel, TorchModel
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, JointPrior
from smoothda.problem import InverseProblem
from smoothda.variational import Laplace, four_d_var

#: With more data than unknowns, the Laplace approximation uses the tangent.
MATRIX = OBSERVATION_MATRIX.T


def build_problem(forward):
    return InverseProblem(
        forward, Observations(np.linspace(-0.5, 0.5, 6), 0.01), GaussianPrior(np.zeros(3), 4.0)
    )


def build_numpy_model(has_tangent=False, adjoint_factor=1.0, dtype=float):
    def forward(state):
        return np.tanh(MATRIX @ state).astype(dtype)

    def linearise(state):
        jacobian = (1 - forward(state) ** 2)[:, None] * MATRIX
        tangent = [jacobian.dot] if has_tangent else []
        return forward(state), *tangent, (adjoint_factor * jacobian.T).dot

    forward.linearise = linearise
    return forward


def build_jax_model():
    jax = pytest.importorskip("jax")
    return JaxModel(lambda state: jax.numpy.tanh(MATRIX @ state))


def build_torch_function():
    torch = pytest.importorskip("torch")
    return TorchModel(lambda state: torch.tanh(torch.as_tensor(MATRIX) @ state))


def build_single_precision_module():
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(3, 6, bias=False)
    layer.weight.data[:] = torch.as_tensor(MATRIX)
    return TorchModel(torch.nn.Sequential(layer, torch.nn.Tanh()))


@pytest.mark.parametrize(
    ("build_model", "tolerance"),
    [
        (build_numpy_model, 1e-6),
        (lambda: build_numpy_model(dtype=np.float32), 3e-3),
        (build_jax_model, 1e-6),
        (build_torch_function, 1e-6),
        (build_single_precision_module, 3e-3),
    ],
)
def test_estimate_and_variance_match_hand_written_derivatives(build_model, tolerance):
    problem, reference_problem = (
        build_problem(build_model()),
        build_problem(build_numpy_model(has_tangent=True)),
    )
    state, expected_state = four_d_var(problem).state, four_d_var(reference_problem).state
    np.testing.assert_allclose(state, expected_state, atol=tolerance)
    expected_variance = Laplace(reference_problem, expected_state).variance()
    np.testing.assert_allclose(Laplace(problem, state).variance(), expected_variance, rtol=tolerance)


def test_incorrect_adjoint_without_a_tangent_is_rejected():
    with pytest.raises(ValueError, match="adjoint disagrees with finite differences"):
        four_d_var(build_problem(build_numpy_model(adjoint_factor=1.01)))


def test_linearise_of_another_form_is_rejected():
    forward = build_numpy_model()
    forward.linearise = lambda state: (forward(state), MATRIX)
    with pytest.raises(TypeError, match="linearise must return"):
        four_d_var(build_problem(forward))


@pytest.mark.parametrize(("library_name", "model_class"), [("jax.numpy", JaxModel), ("torch", TorchModel)])
def test_blocks_have_automatic_derivatives(library_name, model_class):
    library = pytest.importorskip(library_name)
    prior = JointPrior(field=GaussianPrior(np.zeros(3), 1.0), gain=stats.lognorm(0.5))
    observations = Observations([0.3, -0.8, 1.5], 0.01)
    models = (
        model_class(lambda field, gain: gain * library.tanh(field)),
        lambda field, gain: gain * np.tanh(field),
    )
    actual, expected = (four_d_var(InverseProblem(model, observations, prior)).state for model in models)
    assert actual["gain"] == pytest.approx(expected["gain"], rel=1e-4)
    np.testing.assert_allclose(actual["field"], expected["field"], rtol=1e-4)
