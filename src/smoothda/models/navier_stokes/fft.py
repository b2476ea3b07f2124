"""Batched FFTs, with one sequence in each SIMD lane of a pack.

The transform to the grid decimates in frequency and leaves its output in digit-reversed order. The transform
from the grid is its adjoint and reads that order, so a pointwise product between them needs no reordering.

Loads and stores cost more than additions. The first pass therefore reads directly from the source array, and
the last pass, of radix 4, is fused with the next operation: a transposition or a product.

The first pass has radix 3. Because the grid has more than 3K points, one of its inputs is always zero. It
splits the grid into the points 3m, 3m + 1 and 3m - 1, so that the last two have the same cosines and sines.
"""

from typing import Any, NamedTuple

import numpy as np

from smoothda._utils.arrays import Complexes, Integers
from smoothda._utils.jit import compile_inlined, compile_nonallocating, runtime_bool, runtime_int
from smoothda.models.navier_stokes.simd import (
    LANE_COUNT,
    broadcast_complex,
    conjugate_pack,
    load_pack,
    load_transposed,
    multiply_by_i,
    store_pack,
    store_transposed,
)

_SIN_60 = np.sqrt(3) / 2
# Columns of `FFTPlan.passes`: radix, offset between a butterfly's inputs, stride through the roots of unity.
_RADIX, _SPAN, _STRIDE = range(3)


class FFTPlan(NamedTuple):
    max_wavenumber: int  # K
    passes: Integers  # one row per pass, excluding the first and the last
    roots: Complexes  # roots of unity, one per grid point


class StridedLayout(NamedTuple):
    """A strided layout: coefficient k of the i-th pack is at index centre + i·pack_stride + k·mode_stride."""

    pack_count: int
    centre: int
    pack_stride: int
    mode_stride: int


def build_plan(max_wavenumber: int) -> FFTPlan:
    """Return the plan for the smallest grid whose size / 3 exceeds K and is a multiple of `LANE_COUNT`."""
    candidates = [
        (2**exponent_of_2 * 3**exponent_of_3, exponent_of_2, exponent_of_3)
        for exponent_of_2 in range(2, 16)
        for exponent_of_3 in range(3)
    ]
    third_size, exponent_of_2, exponent_of_3 = min(
        size for size in candidates if size[0] > max_wavenumber and size[0] % LANE_COUNT == 0
    )
    radices = np.array([3] * exponent_of_3 + [2] * (exponent_of_2 % 2) + [4] * (exponent_of_2 // 2))
    cumulative_radices = np.cumprod(radices)
    passes = np.column_stack(
        [radices, LANE_COUNT * third_size // cumulative_radices, 3 * cumulative_radices // radices]
    )[:-1]
    return FFTPlan(max_wavenumber, passes, np.exp(2j * np.pi * np.arange(3 * third_size) / (3 * third_size)))


@compile_inlined
def _compute_butterfly(radix: int, a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    """Return the DFT, with a positive exponent, of the first `radix` of a, b, c and d."""
    if radix == 2:
        return a + b, a - b, c, d
    if radix == 3:
        middle = a - 0.5 * (b + c)
        rotated = multiply_by_i(_SIN_60 * (b - c))
        return a + (b + c), middle + rotated, middle - rotated, d
    rotated = multiply_by_i(b - d)
    return (a + c) + (b + d), (a - c) + rotated, (a + c) - (b + d), (a - c) - rotated


@compile_inlined
def _compute_adjoint_butterfly(radix: int, a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    """Return the DFT with a negative exponent, which reverses the outputs after the first."""
    a, b, c, d = _compute_butterfly(radix, a, b, c, d)
    if radix == 3:
        return a, c, b, d
    return (a, d, c, b) if radix == 4 else (a, b, c, d)


@compile_inlined
def _load_twiddles(radix: int, roots: Any, root_index: int) -> tuple[Any, Any, Any]:
    index = np.uint64(root_index)
    w1 = broadcast_complex(roots[index])
    w2 = broadcast_complex(roots[index + index]) if radix > 2 else w1
    w3 = broadcast_complex(roots[index + index + index]) if radix > 3 else w1
    return w1, w2, w3


@compile_inlined
def _load_inputs(radix: int, data: Any, i: int, span: int) -> tuple[Any, Any, Any, Any]:
    a = load_pack(data, i)
    c = load_pack(data, i + 2 * span) if radix > 2 else a
    d = load_pack(data, i + 3 * span) if radix > 3 else a
    return a, load_pack(data, i + span), c, d


@compile_inlined
def _store_outputs(radix: int, data: Any, i: int, span: int, a: Any, b: Any, c: Any, d: Any) -> None:
    store_pack(data, i, a)
    store_pack(data, i + span, b)
    if radix > 2:
        store_pack(data, i + 2 * span, c)
    if radix > 3:
        store_pack(data, i + 3 * span, d)


@compile_inlined
def _apply_butterflies(
    radix: int,
    data: Any,
    i: int,
    stop_index: int,
    span: int,
    twiddles: Any,
    has_twiddles: bool,
    is_to_grid: bool,
) -> None:
    """Apply those butterflies of a pass that have the same twiddle factors."""
    w1, w2, w3 = twiddles
    while i < stop_index:
        a, b, c, d = _load_inputs(radix, data, i, span)
        if is_to_grid:
            a, b, c, d = _compute_butterfly(radix, a, b, c, d)
            if has_twiddles:
                b, c, d = b * w1, c * w2, d * w3
        else:
            if has_twiddles:
                b, c, d = b * conjugate_pack(w1), c * conjugate_pack(w2), d * conjugate_pack(w3)
            a, b, c, d = _compute_adjoint_butterfly(radix, a, b, c, d)
        _store_outputs(radix, data, i, span, a, b, c, d)
        i += radix * span


@compile_inlined
def _apply_pass(
    radix: int, plan: FFTPlan, pass_index: int, data: Any, pack_count: int, is_to_grid: bool
) -> None:
    roots = plan.roots
    span = plan.passes[pass_index, _SPAN]
    stride = plan.passes[pass_index, _STRIDE]
    stop_index = pack_count * len(roots) * LANE_COUNT
    _apply_butterflies(
        radix,
        data,
        runtime_int(0),
        stop_index,
        span,
        _load_twiddles(radix, roots, runtime_int(0)),
        runtime_bool(False),
        is_to_grid,
    )
    for j in range(1, span // LANE_COUNT):
        _apply_butterflies(
            radix,
            data,
            j * LANE_COUNT,
            stop_index,
            span,
            _load_twiddles(radix, roots, j * stride),
            runtime_bool(True),
            is_to_grid,
        )


@compile_inlined
def _apply_inner_passes(plan: FFTPlan, data: Any, pack_count: int, is_to_grid: bool) -> None:
    pass_count = len(plan.passes)
    for step in range(pass_count):
        pass_index = step if is_to_grid else pass_count - 1 - step
        radix = plan.passes[pass_index, _RADIX]
        # Each branch is specialised for a constant radix.
        if radix == 4:
            _apply_pass(runtime_int(4), plan, pass_index, data, pack_count, is_to_grid)
        elif radix == 3:
            _apply_pass(runtime_int(3), plan, pass_index, data, pack_count, is_to_grid)
        else:
            _apply_pass(runtime_int(2), plan, pass_index, data, pack_count, is_to_grid)


@compile_inlined
def _get_first_pass_roots(plan: FFTPlan, k: int, third_size: int) -> tuple[Any, Any]:
    """Return the first pass's roots of unity for the wavenumbers k and k - `third_size`."""
    return plan.roots[np.uint64(k)], plan.roots[np.uint64(k + 2 * third_size)]


@compile_nonallocating
def transform_to_grid(plan: FFTPlan, source: Any, layout: StridedLayout, strips: Any) -> None:
    """Transform the coefficients c_k to Σ c_k exp(ikx), omitting the last pass."""
    radix = runtime_int(3)
    third_size = len(plan.roots) // 3
    zero = broadcast_complex(0j)
    for i in range(layout.pack_count):
        for k in range(third_size):
            index = layout.centre + i * layout.pack_stride + k * layout.mode_stride
            positive_mode = load_pack(source, index) if k <= plan.max_wavenumber else zero
            negative_mode = (
                load_pack(source, index - third_size * layout.mode_stride)
                if third_size - k <= plan.max_wavenumber
                else zero
            )
            positive_root, negative_root = _get_first_pass_roots(plan, k, third_size)
            even = positive_root.real * positive_mode + negative_root.real * negative_mode
            odd = multiply_by_i(positive_root.imag * positive_mode + negative_root.imag * negative_mode)
            strip_index = (3 * third_size * i + k) * LANE_COUNT
            _store_outputs(
                radix,
                strips,
                strip_index,
                third_size * LANE_COUNT,
                positive_mode + negative_mode,
                even + odd,
                even - odd,
                zero,
            )
    _apply_inner_passes(plan, strips, layout.pack_count, runtime_bool(True))


@compile_nonallocating
def transform_from_grid(plan: FFTPlan, strips: Any, target: Any, layout: StridedLayout) -> None:
    """Invert `transform_to_grid`, up to a factor of the transform length. Modes with |k| > K are dropped."""
    _apply_inner_passes(plan, strips, layout.pack_count, runtime_bool(False))
    radix = runtime_int(3)
    third_size = len(plan.roots) // 3
    for i in range(layout.pack_count):
        for k in range(third_size):
            a, b, c, _ = _load_inputs(
                radix, strips, (3 * third_size * i + k) * LANE_COUNT, third_size * LANE_COUNT
            )
            even = b + c
            odd = multiply_by_i(c - b)
            positive_root, negative_root = _get_first_pass_roots(plan, k, third_size)
            index = layout.centre + i * layout.pack_stride + k * layout.mode_stride
            if k <= plan.max_wavenumber:
                store_pack(target, index, a + positive_root.real * even + positive_root.imag * odd)
            if third_size - k <= plan.max_wavenumber:
                store_pack(
                    target,
                    index - third_size * layout.mode_stride,
                    a + negative_root.real * even + negative_root.imag * odd,
                )


@compile_inlined
def apply_last_pass_transposed(strips: Any, strip_index: int, target: Any, index: int) -> None:
    """Apply the last pass to the four packs at `strip_index`, and store the result with lanes as rows."""
    a, b, c, d = _load_inputs(runtime_int(4), strips, strip_index, runtime_int(LANE_COUNT))
    store_transposed(target, index, _compute_butterfly(runtime_int(4), a, b, c, d))


@compile_inlined
def invert_last_pass_from_transposed(source: Any, index: int, strips: Any, strip_index: int) -> None:
    """Invert `apply_last_pass_transposed`, up to a constant factor."""
    a, b, c, d = load_transposed(source, index)
    a, b, c, d = _compute_adjoint_butterfly(runtime_int(4), a, b, c, d)
    _store_outputs(runtime_int(4), strips, strip_index, runtime_int(LANE_COUNT), a, b, c, d)


@compile_inlined
def _compute_sums_and_differences(strip: Any, i: int) -> tuple[Any, Any, Any, Any]:
    a, b, c, d = _load_inputs(runtime_int(4), strip, i, runtime_int(LANE_COUNT))
    return a + c, b + d, a - c, b - d


@compile_nonallocating
def multiply_on_grid(strip: Any, other_strip: Any, stop_index: int, is_square: bool) -> None:
    """Multiply `strip` in place by `other_strip`, or by itself if `is_square`. The result is halved.

    The inputs and the result omit the last pass. The product is then a cyclic convolution of four packs,
    which needs fewer additions.
    """
    for i in range(0, stop_index, 4 * LANE_COUNT):
        p, q, r, t = _compute_sums_and_differences(strip, i)
        if is_square:
            pq, rt = p * q, r * t
            p, q, r, t = p * p + q * q, pq + pq, r * r - t * t, rt + rt
        else:
            e, f, g, h = _compute_sums_and_differences(other_strip, i)
            p, q, r, t = p * e + q * f, p * f + q * e, r * g - t * h, r * h + t * g
        _store_outputs(runtime_int(4), strip, i, runtime_int(LANE_COUNT), p + r, q + t, p - r, q - t)
