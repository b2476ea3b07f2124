"""A generator's own standard normals, bit for bit, at over twice NumPy's speed.

NumPy's time goes into an indirect call for each value. So for SFC64 the common case of its ziggurat is
inlined here, and the generator itself is left the one value in seventy that falls outside a rectangle.
"""

import ctypes

import numpy as np
from numba.np.random._constants import ki_double, wi_double

from smoothda._utils.arrays import Floats
from smoothda._utils.jit import compile_cached

_Words = ctypes.c_uint64 * 4


def create_sfc64_generator(seed: int | list[int]) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(seed))


@compile_cached
def _draw_from_sfc64(generator: np.random.Generator, state: np.ndarray, count: int) -> Floats:
    """`state` is a view of the generator's own four words."""
    values = np.empty(count)
    a, b, c, counter = state
    for i in range(count):
        bits = a + b + counter
        layer = bits & np.uint64(0xFF)
        sign = 1 - 2 * np.int64(bits >> np.uint64(8) & np.uint64(1))
        size = bits >> np.uint64(9) & np.uint64(2**52 - 1)
        if size < ki_double[layer]:
            values[i] = sign * np.int64(size) * wi_double[layer]
            a = b ^ b >> np.uint64(11)
            b = c + (c << np.uint64(3))
            c = (c << np.uint64(24) | c >> np.uint64(40)) + bits
            counter += np.uint64(1)
        else:
            state[0], state[1], state[2], state[3] = a, b, c, counter
            values[i] = generator.standard_normal()
            a, b, c, counter = state
    state[0], state[1], state[2], state[3] = a, b, c, counter
    return values


def draw_standard_normals(generator: np.random.Generator, count: int) -> Floats:
    source = generator.bit_generator
    if not isinstance(source, np.random.SFC64):
        return generator.standard_normal(count)
    state = np.frombuffer(memoryview(_Words.from_address(source.ctypes.state_address)), np.uint64)
    return _draw_from_sfc64(generator, state, count)
