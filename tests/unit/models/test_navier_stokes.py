import numpy as np
import pytest
from numpy.testing import assert_allclose

from smoothda.forward import BlowUpError
from smoothda.models import NavierStokes

POINTS = [[1.0, 2.0], [5.0, 0.5]]


def build_sinusoidal_state(flow):
    k1, k2 = flow.wavenumbers.T
    parts = [np.sin(1.3 * k1 + 0.7 * k2**2), np.cos(0.9 * k1**2 - 1.1 * k2)]
    return np.concatenate(parts) * flow.eigenvalues**-1.1


def compute_advection(flow, state):
    """Return the nonlinear term, from the increment of one inviscid, unforced Euler step of length 1e-3."""
    inviscid_flow = NavierStokes(flow.n, 0, 1e-3, forcing=None)
    return (inviscid_flow.evolve(state, [1e-3])[0] - state) / 1e-3


# From an independent NumPy solver that agrees with jax-cfd 0.2.1 to 1e-7 on a resolved, unforced flow.
@pytest.mark.parametrize(
    ("viscosity", "dt", "times", "expected"),
    [
        (0.1, 0.05, [1.0, 5.0], [1.057764665927, -0.797542907764, 0.636034534361, -0.472137503231,
                                 0.751393209482, -0.641694294, 0.518867639338, -0.622258754418]),
        (0.02, 0.02, [0.02, 0.1], [0.504610678866, -0.035583555712, -0.324102286921, 0.331918081158,
                                   0.770723140586, -0.313879109168, -0.042156661472, 0.070915609616]),
    ],
)  # fmt: skip
def test_velocities_match_reference_solver(viscosity, dt, times, expected):
    flow = NavierStokes(n=32, viscosity=viscosity, dt=dt)
    assert_allclose(flow.velocity(build_sinusoidal_state(flow), times, POINTS).ravel(), expected, rtol=1e-9)


@pytest.mark.parametrize("scheme", ["euler", "etdrk4"])
@pytest.mark.parametrize("q", [(5, 5), (-2, 1), (1, -3)])
def test_forced_flow_from_rest_is_exact(scheme, q):
    flow = NavierStokes(16, 0.1, 0.05, scheme, forcing=q)
    rate = 0.1 * np.dot(q, q)
    force = np.outer(np.sin(np.dot(POINTS, q)), [q[1], -q[0]])
    expected = force * -np.expm1(-0.6 * rate) / rate
    assert_allclose(flow.velocity(np.zeros(flow.dimension), [0.6], POINTS)[0], expected, atol=1e-13)


def test_taylor_green_type_vortex_decays_exactly():
    flow = NavierStokes(12, 0.3, 0.1, forcing=None)
    state = np.random.default_rng(0).normal(size=flow.dimension) * (flow.eigenvalues == 5)
    assert_allclose(flow.evolve(state, [2.0])[0], state * np.exp(-0.3 * 5 * 2), atol=1e-14)


@pytest.mark.parametrize("n", [4, 6, 8, 10, 14, 22, 24, 32, 50, 72])
def test_advection_matches_velocity_form_and_conserves_energy_and_enstrophy(n):
    flow = NavierStokes(n, 0.1, 0.1, forcing=None)
    state = np.random.default_rng(n).normal(size=flow.dimension) / n
    v = flow.grid_velocity(state, 2 * n)
    k = np.fft.fftfreq(2 * n, 1 / (2 * n))
    spectrum = np.fft.fft2(v, axes=(0, 1))
    d1, d2 = (np.fft.ifft2(1j * w * spectrum, axes=(0, 1)).real for w in (k[:, None, None], k[None, :, None]))
    advection_modes = np.fft.fft2(v[..., :1] * d1 + v[..., 1:] * d2, axes=(0, 1), norm="forward")
    k1, k2 = flow.wavenumbers.T
    expected = (
        -2 * np.pi * (-k2 * advection_modes[k1, k2, 0] + k1 * advection_modes[k1, k2, 1]) / np.hypot(k1, k2)
    )
    tendency = compute_advection(flow, state)
    assert_allclose(tendency, np.concatenate([expected.real, expected.imag]), atol=1e-11)
    for weight in (1, flow.eigenvalues):
        assert abs(tendency @ (weight * state)) < 1e-10 * np.linalg.norm(tendency) * np.linalg.norm(
            weight * state
        )


@pytest.mark.parametrize(("scheme", "order"), [("euler", 1), ("etdrk4", 4)])
def test_scheme_converges_at_expected_order(scheme, order):
    def compute_final_state(scheme, dt):
        flow = NavierStokes(16, 0.05, dt, scheme)
        return flow.evolve(build_sinusoidal_state(flow), [0.4])[0]

    errors = [
        np.linalg.norm(compute_final_state(scheme, dt) - compute_final_state("etdrk4", 5e-4))
        for dt in (0.02, 0.01, 0.005)
    ]
    assert_allclose(-np.diff(np.log2(errors)), order, atol=0.1)


def test_grid_fields_agree_with_point_values_and_their_curl():
    flow = NavierStokes(10, 0.1, 0.1, forcing=None)
    state, h = build_sinusoidal_state(flow), 1e-5
    x = 2 * np.pi * np.array([3, 7]) / 12
    v = flow.velocity(state, [0], x + h * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]]))[0]
    assert_allclose(flow.grid_velocity(state, 12)[3, 7], v[0], atol=1e-14)
    curl = (v[1, 1] - v[2, 1] - v[3, 0] + v[4, 0]) / (2 * h)
    assert_allclose(flow.vorticity([state, 2 * state], 12)[:, 3, 7], [curl, 2 * curl], atol=1e-8)


@pytest.mark.parametrize("scheme", ["euler", "etdrk4"])
@pytest.mark.parametrize("n", [6, 16, 22])
def test_tangent_passes_the_taylor_test_and_adjoint_the_dot_product_test(scheme, n):
    generator = np.random.default_rng(n)
    flow = NavierStokes(n, 0.05, 0.02, scheme, forcing=(2, 1))
    forward = flow.observe([0, 0.1, 0.1, 0.4], [*POINTS, [1.0, 4.0]])
    state, perturbation = (
        build_sinusoidal_state(flow),
        generator.normal(size=flow.dimension) / flow.eigenvalues,
    )
    prediction, tangent, adjoint = forward.linearise(state)
    errors = [
        np.linalg.norm(forward(state + h * perturbation) - prediction - h * tangent(perturbation))
        for h in (1e-2, 1e-3)
    ]
    assert np.log10(errors[0] / errors[1]) == pytest.approx(2, abs=0.02)
    for nonzero_time_count in (4, 2):
        dual = generator.normal(size=prediction.shape) * (np.arange(4) < nonzero_time_count)[:, None, None]
        assert adjoint(dual) @ perturbation == pytest.approx(np.vdot(dual, tangent(perturbation)), rel=1e-12)


def test_euler_raises_blow_up_error_where_etdrk4_is_stable():
    state = build_sinusoidal_state(NavierStokes(32, 0.02, 0.02))
    with pytest.raises(BlowUpError, match=r"euler scheme with dt = 0\.02 blew up"):
        NavierStokes(32, 0.02, 0.02).velocity(state, [4], POINTS)
    assert np.abs(NavierStokes(32, 0.02, 0.01, "etdrk4").velocity(state, [4], POINTS)).max() < 20


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda _: NavierStokes(15, 0.1, 0.1), "n must be even"),
        (lambda _: NavierStokes(4096, 0.1, 0.1), "at most 2048"),
        (lambda _: NavierStokes(8, -1, 0.1), "viscosity"),
        (lambda _: NavierStokes(8, 0.1, 0), "dt"),
        (lambda _: NavierStokes(12, 0.1, 0.1, "rk2"), "scheme"),
        (lambda _: NavierStokes(10, 0.1, 0.1), r"forcing = \(5, 5\) is not resolved by the mesh: use n ≥ 12"),
        (lambda flow: flow.velocity(np.zeros(5), [0.1], POINTS), "state must have shape"),
        (lambda flow: flow.velocity(np.full(48, np.nan), [0.1], POINTS), "state must be finite"),
        (lambda flow: flow.velocity(np.zeros(48), [0.15], POINTS), "multiples of dt"),
        (lambda flow: flow.velocity(np.zeros(48), [0.2, 0.1], POINTS), "increasing"),
        (lambda flow: flow.velocity(np.zeros(48), [0.1], [1, 2, 3]), "points"),
        (lambda flow: flow.observe([1e8], POINTS).linearise(np.zeros(48)), "reduce the last of times"),
    ],
)
def test_invalid_argument_raises_descriptive_error(invalid_call, message):
    with pytest.raises(ValueError, match=message):
        invalid_call(NavierStokes(8, 0.1, 0.1, forcing=None))
