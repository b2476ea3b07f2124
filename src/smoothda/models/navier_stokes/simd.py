"""A Numba SIMD type, the *pack*: four complex numbers in two vector registers, or eight with AVX-512.

Packs support lane-wise complex addition, subtraction and multiplication. They are loaded from and stored to
*planes*: C-contiguous arrays of shape (2, length) with the real parts, then the imaginary parts. Indices are
not bounds-checked. Explicit vector types keep short transforms fast, because LLVM does not auto-vectorise
in-place butterflies. LLVM lowers them to the processor's instruction set.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from smoothda._utils.jit import compile_cached, get_target_description

LANE_COUNT = 8 if "+avx512f" in get_target_description()[2] else 4

_VECTOR = ir.VectorType(ir.DoubleType(), LANE_COUNT)
_VECTOR_PAIR = ir.ArrayType(_VECTOR, 2)
_FASTMATH_FLAGS = ("contract", "nsz")


class _PackType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Pack")


_PACK = _PackType()
_FOUR_PACKS = types.UniTuple(_PACK, 4)
_PLANES = types.float64[:, ::1]


@register_model(_PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR_PAIR)


def _define_intrinsic(signature: Any, *operators: Any) -> Callable[..., Any]:
    """Return a decorator that exposes `emit(context, builder, *arguments)` to compiled code.

    The result is callable by name, and also overloads each of `operators`.
    """

    def register_intrinsic(emit: Callable[..., Any]) -> Any:
        def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return emit(context, builder, *arguments)

        for function in operators:
            type_callable(function)(lambda _: lambda a, b: _PACK if (a, b) == signature.args else None)
            lower_builtin(function, *signature.args)(generate_code)
        typers = {
            1: lambda _, a: (signature, generate_code),
            2: lambda _, a, b: (signature, generate_code),
            3: lambda _, a, b, c: (signature, generate_code),
        }
        return intrinsic(typers[len(signature.args)])

    return register_intrinsic


def _extract_parts(builder: Any, pair: Any) -> list[Any]:
    return [builder.extract_value(pair, part) for part in range(2)]


def _shuffle_lanes(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), lanes)
    )


def _get_plane_pointers(context: Any, builder: Any, planes: Any, index: Any) -> list[Any]:
    """Return vector pointers to `index` in the real plane and in the imaginary plane."""
    array = context.make_array(_PLANES)(context, builder, planes)
    real = builder.gep(array.data, [index])
    imaginary = builder.gep(real, [builder.extract_value(array.shape, 1)])
    return [builder.bitcast(address, _VECTOR.as_pointer()) for address in (real, imaginary)]


@_define_intrinsic(_PACK(_PLANES, types.intp))
def load_pack(context: Any, builder: Any, planes: Any, index: Any) -> Any:
    """Load the pack that starts at `index`."""
    addresses = _get_plane_pointers(context, builder, planes, index)
    return cgutils.pack_array(builder, [builder.load(address, align=8) for address in addresses])


@_define_intrinsic(types.void(_PLANES, types.intp, _PACK))
def store_pack(context: Any, builder: Any, planes: Any, index: Any, pack: Any) -> Any:
    for part, address in zip(
        _extract_parts(builder, pack), _get_plane_pointers(context, builder, planes, index), strict=True
    ):
        builder.store(part, address, align=8)
    return context.get_dummy_value()


@_define_intrinsic(_PACK(types.complex128))
def broadcast_complex(_: Any, builder: Any, number: Any) -> Any:
    """Return a pack with `number` in every lane."""
    undefined_vector = ir.Constant(_VECTOR, ir.Undefined)
    lane0_vectors = [
        builder.insert_element(undefined_vector, part, ir.IntType(32)(0))
        for part in _extract_parts(builder, number)
    ]
    return cgutils.pack_array(
        builder,
        [_shuffle_lanes(builder, first, undefined_vector, [0] * LANE_COUNT) for first in lane0_vectors],
    )


@_define_intrinsic(_PACK(_PACK))
def conjugate_pack(_: Any, builder: Any, pack: Any) -> Any:
    real, imaginary = _extract_parts(builder, pack)
    return cgutils.pack_array(builder, [real, builder.fneg(imaginary)])


@_define_intrinsic(_PACK(_PACK))
def multiply_by_i(_: Any, builder: Any, pack: Any) -> Any:
    real, imaginary = _extract_parts(builder, pack)
    return cgutils.pack_array(builder, [builder.fneg(imaginary), real])


@_define_intrinsic(_PACK(_PACK))
def reverse_lanes(_: Any, builder: Any, pack: Any) -> Any:
    return cgutils.pack_array(
        builder,
        [_shuffle_lanes(builder, x, x, [*range(LANE_COUNT)][::-1]) for x in _extract_parts(builder, pack)],
    )


def _get_lane_pointers(context: Any, builder: Any, planes: Any, index: Any, width: int) -> list[list[Any]]:
    """Return, for each plane, pointers to vectors of `width` floats at a stride of `LANE_COUNT`."""
    pointer = ir.VectorType(ir.DoubleType(), width).as_pointer()
    return [
        [builder.bitcast(builder.gep(first, [index.type(lane)]), pointer) for lane in range(LANE_COUNT)]
        for first in _get_plane_pointers(context, builder, planes, index)
    ]


def _concatenate_vectors(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        all_lanes = list(range(2 * vectors[0].type.count))
        vectors = [
            _shuffle_lanes(builder, vectors[i], vectors[i + 1], all_lanes) for i in range(0, len(vectors), 2)
        ]
    return vectors[0]


def _interleave_lanes(builder: Any, first: Any, second: Any, parity: int) -> Any:
    """Interleave the even (`parity` 0) or odd (`parity` 1) lanes of `first` and `second`."""
    return _shuffle_lanes(
        builder, first, second, [lane // 2 * 2 + parity + lane % 2 * LANE_COUNT for lane in range(LANE_COUNT)]
    )


@_define_intrinsic(types.void(_PLANES, types.intp, _FOUR_PACKS))
def store_transposed(context: Any, builder: Any, planes: Any, index: Any, packs: Any) -> Any:
    """Store lane j of the i-th pack at index + j·LANE_COUNT + i."""
    parts = zip(
        *(_extract_parts(builder, pack) for pack in cgutils.unpack_tuple(builder, packs)), strict=True
    )
    for (a, b, c, d), addresses in zip(
        parts, _get_lane_pointers(context, builder, planes, index, 4), strict=True
    ):
        for lane, address in enumerate(addresses):
            pair, parity = divmod(lane, 2)
            halves = _interleave_lanes(builder, a, b, parity), _interleave_lanes(builder, c, d, parity)
            selected_lanes = [2 * pair, 2 * pair + 1, LANE_COUNT + 2 * pair, LANE_COUNT + 2 * pair + 1]
            builder.store(_shuffle_lanes(builder, *halves, selected_lanes), address, align=8)
    return context.get_dummy_value()


@_define_intrinsic(_FOUR_PACKS(_PLANES, types.intp))
def load_transposed(context: Any, builder: Any, planes: Any, index: Any) -> Any:
    """Load four packs from the layout that `store_transposed` writes."""
    packs: list[list[Any]] = [[], [], [], []]
    for addresses in _get_lane_pointers(context, builder, planes, index, 2):
        for half in range(2):
            pairs = [builder.load(builder.gep(address, [index.type(half)]), align=8) for address in addresses]
            even_lanes, odd_lanes = (
                _concatenate_vectors(builder, pairs[::2]),
                _concatenate_vectors(builder, pairs[1::2]),
            )
            for parity in range(2):
                packs[2 * half + parity].append(_interleave_lanes(builder, even_lanes, odd_lanes, parity))
    return cgutils.pack_array(builder, [cgutils.pack_array(builder, parts) for parts in packs])


@_define_intrinsic(_PACK(_PACK, _PACK), operator.add, operator.iadd)
def _add_packs(_: Any, builder: Any, left: Any, right: Any) -> Any:
    pairs = zip(_extract_parts(builder, left), _extract_parts(builder, right), strict=True)
    return cgutils.pack_array(builder, [builder.fadd(x, y, flags=_FASTMATH_FLAGS) for x, y in pairs])


@_define_intrinsic(_PACK(_PACK, _PACK), operator.sub)
def _subtract_packs(_: Any, builder: Any, left: Any, right: Any) -> Any:
    pairs = zip(_extract_parts(builder, left), _extract_parts(builder, right), strict=True)
    return cgutils.pack_array(builder, [builder.fsub(x, y, flags=_FASTMATH_FLAGS) for x, y in pairs])


@_define_intrinsic(_PACK(_PACK, _PACK), operator.mul)
def _multiply_packs(_: Any, builder: Any, left: Any, right: Any) -> Any:
    (a, b), (c, d) = _extract_parts(builder, left), _extract_parts(builder, right)
    ac, bd, ad, bc = (builder.fmul(x, y, flags=_FASTMATH_FLAGS) for x, y in ((a, c), (b, d), (a, d), (b, c)))
    return cgutils.pack_array(
        builder, [builder.fsub(ac, bd, flags=_FASTMATH_FLAGS), builder.fadd(ad, bc, flags=_FASTMATH_FLAGS)]
    )


@_define_intrinsic(_PACK(types.float64, _PACK), operator.mul)
def _scale_pack(_: Any, builder: Any, factor: Any, pack: Any) -> Any:
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), factor, ir.IntType(32)(0))
    factors = _shuffle_lanes(builder, first, first, [0] * LANE_COUNT)
    return cgutils.pack_array(
        builder, [builder.fmul(factors, x, flags=_FASTMATH_FLAGS) for x in _extract_parts(builder, pack)]
    )


@_define_intrinsic(_PACK(types.float64[::1], types.intp, _PACK))
def weight_pack(context: Any, builder: Any, weights: Any, index: Any, pack: Any) -> Any:
    """Multiply `pack` lane-wise by the real `weights` that start at `index`."""
    array = context.make_array(types.float64[::1])(context, builder, weights)
    factors = builder.load(builder.bitcast(builder.gep(array.data, [index]), _VECTOR.as_pointer()), align=8)
    return cgutils.pack_array(
        builder, [builder.fmul(factors, x, flags=_FASTMATH_FLAGS) for x in _extract_parts(builder, pack)]
    )


@compile_cached
def allocate_aligned(size: int) -> Any:
    """Return `size` uninitialised floats aligned to a cache line, so that no vector load spans two lines."""
    buffer = np.empty(size + 8)
    start_index = -(np.int64(buffer.ctypes.data) // 8) % 8
    return buffer[start_index : start_index + size]
