"""The compiled time loop of the Navier-Stokes solver, with its exact tangent and adjoint.

Write the velocity as one complex field, w = v1 + i v2, and let κ = k1 + i k2. Up to a gradient the
advection term is ∂(w²)/∂z, so a step needs one product of band-limited fields:

    w_k = c_k u_k,   w_-k = c_k conj(u_k),              c_k = iκ / (2π|k|)
    N_k = a_k (w²)_k - conj(a_k (w²)_-k) + f_k,         a_k = -π|k| conj(κ) / (2κ)

Inside the loop a state is a pair of planes: the u_k that follow k = 0 in a spectrum's layout.
"""

from typing import Any, NamedTuple

import numpy as np

from smoothda._utils.arrays import Floats, Integers
from smoothda._utils.jit import compile_cached, compile_inlined, compile_nonallocating, runtime_bool
from smoothda.models.navier_stokes import exponential, product
from smoothda.models.navier_stokes.points import PointPhases, evaluate_adjoint, evaluate_at_points
from smoothda.models.navier_stokes.product import BandLayout, allocate_workspace, multiply_spectra
from smoothda.models.navier_stokes.simd import (
    LANE_COUNT,
    allocate_aligned,
    broadcast_complex,
    conjugate_pack,
    load_pack,
    reverse_lanes,
    store_pack,
    weight_pack,
)

# The exact flow obeys |u(t)| ≤ |u(0)| + t|f|. Exceeding that bound by this factor is reported as a blow-up.
BLOW_UP_FACTOR = 10.0

_BLOW_UP_CHECK_INTERVAL = 16

# Row indices of `GalerkinSolver.factors`: one array, as each array passed to compiled code adds overhead.
_C, _CONJ_C, _A, _CONJ_A, _MINUS_CONJ_A, _FORCING = range(6)


class GalerkinSolver(NamedTuple):
    """The precomputed coefficients of the time loop."""

    band: BandLayout
    mode_indices: Any  # unsigned index in the planes of each mode of the public state
    signs: Floats  # -1 where the planes hold u_-k = -conj(u_k) instead
    factors: Floats  # planes, in the order of the constants above
    decay: Floats  # the scheme's tableau
    weights: Floats
    max_growth_per_step: float  # dt |f|


def build_solver(
    wavenumbers: Integers, viscosity: float, dt: float, scheme: str, forcing: Floats
) -> GalerkinSolver:
    """Precompute the layout, spectral factors and tableau for the given modes and time step."""
    band = product.build_band_layout(int(wavenumbers.max()))
    offsets = wavenumbers @ [band.width, 1]
    mode_indices = np.abs(offsets) - 1
    signs = np.sign(offsets).astype(float)
    kappa = signs * (wavenumbers @ [1, 1j])
    wavenumber_norm = np.abs(kappa)
    c = 1j * kappa / (2 * np.pi * wavenumber_norm)
    product_scale = len(band.plan.roots) ** 2 / 2
    a = -np.pi * wavenumber_norm * kappa.conj() / (2 * kappa * product_scale)
    f = signs * forcing[: len(mode_indices)] + 1j * forcing[len(mode_indices) :]
    mode_factors = np.array([c, c.conj(), a, a.conj(), -a.conj(), f])
    half_length = LANE_COUNT * (int(mode_indices.max()) // LANE_COUNT + 1)
    factors = allocate_aligned(len(mode_factors) * 2 * half_length).reshape(len(mode_factors), 2, half_length)
    factors[:] = 0.0
    factors[:, 0, mode_indices] = mode_factors.real
    factors[:, 1, mode_indices] = mode_factors.imag
    decay_rate = np.zeros(factors.shape[-1])
    decay_rate[mode_indices] = viscosity * wavenumber_norm**2
    decay, weights = exponential.build_tableau(scheme, decay_rate, dt)
    max_growth_per_step = dt * float(np.linalg.norm(forcing))
    return GalerkinSolver(
        band, mode_indices.astype(np.uint32), signs, factors, decay, weights, max_growth_per_step
    )


@compile_nonallocating
def _pack_state(solver: GalerkinSolver, state: Any, planes: Any) -> None:
    mode_count = len(solver.mode_indices)
    for mode in range(mode_count):
        planes[0, solver.mode_indices[mode]] = solver.signs[mode] * state[mode]
        planes[1, solver.mode_indices[mode]] = state[mode_count + mode]


@compile_nonallocating
def _unpack_state(solver: GalerkinSolver, planes: Any, state: Any) -> None:
    mode_count = len(solver.mode_indices)
    for mode in range(mode_count):
        state[mode] = solver.signs[mode] * planes[0, solver.mode_indices[mode]]
        state[mode_count + mode] = planes[1, solver.mode_indices[mode]]


@compile_nonallocating
def _clear_margins(band: BandLayout, spectra: Any) -> None:
    """Zero the padding of each spectrum and row, and the mode k = 0.

    `_expand_half_spectrum` and `multiply_spectra` never write these entries.
    """
    mode_count = 2 * band.max_wavenumber + 1
    for i in range(len(spectra)):
        for row in range(mode_count):
            for column in range(mode_count // LANE_COUNT * LANE_COUNT, band.width, LANE_COUNT):
                store_pack(spectra[i], LANE_COUNT + row * band.width + column, broadcast_complex(0j))
        for start in (0, band.centre, band.plane_length - 2 * LANE_COUNT, band.plane_length - LANE_COUNT):
            store_pack(spectra[i], start, broadcast_complex(0j))


@compile_inlined
def _store_mode_pair(centre: int, plus: Any, minus: Any, value: Any, spectrum: Any, j: int) -> None:
    """Set spectrum_k = plus_k value and spectrum_-k = minus_k conj(value), for the pack of modes k at j."""
    store_pack(spectrum, centre + 1 + j, load_pack(plus, j) * value)
    store_pack(spectrum, centre - LANE_COUNT - j, reverse_lanes(load_pack(minus, j) * conjugate_pack(value)))


@compile_inlined
def _combine_mode_pair(centre: int, plus: Any, minus: Any, spectrum: Any, j: int) -> Any:
    """Return plus_k spectrum_k + minus_k conj(spectrum_-k).

    This is the adjoint of `_store_mode_pair` with conj(plus).
    """
    mirrored = conjugate_pack(reverse_lanes(load_pack(spectrum, centre - LANE_COUNT - j)))
    return load_pack(plus, j) * load_pack(spectrum, centre + 1 + j) + load_pack(minus, j) * mirrored


@compile_nonallocating
def _expand_half_spectrum(centre: int, plus: Any, minus: Any, half_spectrum: Any, spectrum: Any) -> None:
    for j in range(0, half_spectrum.shape[1], LANE_COUNT):
        _store_mode_pair(centre, plus, minus, load_pack(half_spectrum, j), spectrum, j)


@compile_nonallocating
def _reduce_to_half_spectrum(centre: int, plus: Any, minus: Any, spectrum: Any, half_spectrum: Any) -> None:
    for j in range(0, half_spectrum.shape[1], LANE_COUNT):
        store_pack(half_spectrum, j, _combine_mode_pair(centre, plus, minus, spectrum, j))


@compile_nonallocating
def _apply_weights(weights: Any, source: Any, target: Any, accumulate: bool) -> None:
    """Write `weights` · `source` to `target`, or add it to `target` if `accumulate`."""
    for j in range(0, len(weights), LANE_COUNT):
        value = weight_pack(weights, j, load_pack(source, j))
        store_pack(target, j, load_pack(target, j) + value if accumulate else value)


@compile_nonallocating
def _finish_stage(
    solver: GalerkinSolver,
    s: int,
    is_tangent: bool,
    squared_field: Any,
    start_state: Any,
    tendencies: Any,
    stage_state: Any,
    field: Any,
) -> None:
    """Compute the stage's N, u and w from w², in a single loop for cache locality."""
    centre = solver.band.centre
    factors = solver.factors
    is_last_stage = s == len(tendencies) - 1
    for j in range(0, stage_state.shape[1], LANE_COUNT):
        a = load_pack(factors[_A], j)
        tendency = a * load_pack(squared_field, centre + 1 + j) - conjugate_pack(
            a * reverse_lanes(load_pack(squared_field, centre - LANE_COUNT - j))
        )
        # The derivative of w² is 2w δw, and that of the forcing is zero.
        tendency += tendency if is_tangent else load_pack(factors[_FORCING], j)
        if not is_last_stage:
            store_pack(tendencies[s], j, tendency)
        value = weight_pack(solver.decay[s], j, load_pack(start_state, j)) + weight_pack(
            solver.weights[s, s], j, tendency
        )
        for earlier_stage in range(s):
            value += weight_pack(solver.weights[s, earlier_stage], j, load_pack(tendencies[earlier_stage], j))
        store_pack(stage_state, j, value)
        _store_mode_pair(centre, factors[_C], factors[_C], value, field, j)


@compile_nonallocating
def _add_planes(source: Any, target: Any) -> None:
    for j in range(0, source.shape[1], LANE_COUNT):
        store_pack(target, j, load_pack(target, j) + load_pack(source, j))


@compile_nonallocating
def _compute_norm(planes: Any) -> float:
    total = 0.0
    for j in range(planes.shape[1]):
        total += planes[0, j] ** 2 + planes[1, j] ** 2
    return total**0.5


@compile_cached
def integrate_forward(
    solver: GalerkinSolver,
    points: PointPhases,
    step_counts: Integers,
    state: Floats,
    states: Floats,
    path: Floats,
    is_tangent: bool,
) -> tuple[Floats, int]:
    """Integrate `state` in time, and return the velocity and the step at which it blew up, or 0.

    The velocity is evaluated at `points` after each of the non-decreasing `step_counts`. Unless they are
    empty, `states` receives the state at those times, and `path` the input of every stage. If `is_tangent`,
    `state` is a perturbation, propagated by the tangent linear model along a previously stored `path`.
    """
    band = solver.band
    factors = solver.factors
    stage_count = len(solver.decay)
    centre = band.centre
    c = factors[_C]
    workspace = allocate_workspace(band, 2 + stage_count, c.shape[1])

    spectra = workspace.spectra
    _clear_margins(band, spectra)
    field = spectra[0]  # w
    base_field = spectra[1]  # the w of the stored path
    squared_field = spectra[2]
    half_spectra = workspace.half_spectra
    half_spectra[0] = 0.0
    current_state = half_spectra[0]  # u at the start of the step
    stage_state = half_spectra[1]
    tendencies = half_spectra[2:]  # each stage's N

    velocity = np.full((len(step_counts), len(points.point_indices), 2), np.nan)
    _pack_state(solver, state, current_state)
    _expand_half_spectrum(centre, c, c, current_state, field)
    initial_norm = _compute_norm(current_state)
    step = 0
    for time_index in range(len(step_counts)):
        while step < step_counts[time_index]:
            for s in range(stage_count):
                if is_tangent:
                    _expand_half_spectrum(centre, c, c, path[step * stage_count + s], base_field)
                elif len(path):
                    path[step * stage_count + s] = 0.0
                    _add_planes(stage_state if s else current_state, path[step * stage_count + s])
                multiply_spectra(band, field, base_field, not is_tangent, squared_field, workspace)
                _finish_stage(
                    solver, s, is_tangent, squared_field, current_state, tendencies, stage_state, field
                )
            current_state, stage_state = stage_state, current_state
            step += 1
            is_check_step = not is_tangent and (
                step % _BLOW_UP_CHECK_INTERVAL == 0 or step == step_counts[time_index]
            )
            if is_check_step and not _compute_norm(current_state) <= BLOW_UP_FACTOR * (
                initial_norm + step * solver.max_growth_per_step
            ):
                return velocity, step
        evaluate_at_points(band, points, field, velocity[time_index], workspace)
        if len(states):
            _unpack_state(solver, current_state, states[time_index])
    return velocity, 0


@compile_cached
def integrate_adjoint(
    solver: GalerkinSolver, points: PointPhases, step_counts: Integers, path: Floats, velocity: Floats
) -> Floats:
    """Apply the adjoint of the tangent linear model of `integrate_forward` to `velocity`."""
    band = solver.band
    factors = solver.factors
    stage_count = len(solver.decay)
    centre = band.centre
    c = factors[_C]
    conj_c = factors[_CONJ_C]
    workspace = allocate_workspace(band, 2 + stage_count, c.shape[1])

    spectra = workspace.spectra
    _clear_margins(band, spectra)
    field = spectra[0]
    base_field = spectra[1]  # the conjugate of the stored path's w
    product_spectrum = spectra[2]
    # The adjoint variables of a stage's N, of the state before the step, and of each stage's output.
    half_spectra = workspace.half_spectra
    half_spectra[:] = 0.0
    tendency_adjoint = half_spectra[0]
    previous_adjoint = half_spectra[1]
    stage_adjoints = half_spectra[2:]
    state_adjoint = stage_adjoints[stage_count - 1]

    has_nonzero_adjoint = False
    for time_index in range(len(step_counts) - 1, -1, -1):
        # Times after the last non-zero weight contribute nothing.
        has_nonzero_adjoint = has_nonzero_adjoint or velocity[time_index].any()
        if not has_nonzero_adjoint:
            continue
        evaluate_adjoint(band, points, velocity[time_index], product_spectrum, workspace)
        _reduce_to_half_spectrum(centre, conj_c, c, product_spectrum, tendency_adjoint)
        _add_planes(tendency_adjoint, state_adjoint)
        first_step = step_counts[time_index - 1] if time_index else 0
        for step in range(step_counts[time_index] - 1, first_step - 1, -1):
            for s in range(stage_count - 1, -1, -1):
                for later_stage in range(s, stage_count):
                    _apply_weights(
                        solver.weights[later_stage, s],
                        stage_adjoints[later_stage],
                        tendency_adjoint,
                        later_stage > s,
                    )
                _add_planes(tendency_adjoint, tendency_adjoint)  # the factor 2 in 2w δw
                _expand_half_spectrum(
                    centre, factors[_CONJ_A], factors[_MINUS_CONJ_A], tendency_adjoint, field
                )
                _expand_half_spectrum(centre, conj_c, conj_c, path[step * stage_count + s], base_field)
                multiply_spectra(band, field, base_field, runtime_bool(False), product_spectrum, workspace)
                _reduce_to_half_spectrum(
                    centre, conj_c, c, product_spectrum, stage_adjoints[s - 1] if s else previous_adjoint
                )
            for s in range(stage_count):
                _apply_weights(solver.decay[s], stage_adjoints[s], previous_adjoint, runtime_bool(True))
            state_adjoint[:] = 0.0
            _add_planes(previous_adjoint, state_adjoint)
    state = np.empty(2 * len(solver.mode_indices))
    _unpack_state(solver, state_adjoint, state)
    return state
