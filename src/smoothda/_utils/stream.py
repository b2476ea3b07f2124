"""Buffered random numbers, which save a call into the generator at each step of a chain."""

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda._utils.normals import create_sfc64_generator, draw_standard_normals

_NORMAL_BUFFER_SIZE = 16384
_UNIFORM_BUFFER_SIZE = 256


class RandomStream:
    """One chain's random numbers."""

    def __init__(self, seed: int | list[int]) -> None:
        self.generator = create_sfc64_generator(seed)
        self._normals = np.empty(0)
        self._offset = 0
        self._uniforms: list[float] = []

    def draw_normals(self, count: int) -> Floats:
        if self._offset + count > len(self._normals):
            self._normals = draw_standard_normals(self.generator, max(_NORMAL_BUFFER_SIZE, count))
            self._offset = 0
        self._offset += count
        return self._normals[self._offset - count : self._offset]

    def draw_uniform(self) -> float:
        """Return a number in (0, 1], whose logarithm is finite."""
        if not self._uniforms:
            self._uniforms = (1 - self.generator.random(_UNIFORM_BUFFER_SIZE)).tolist()
        return self._uniforms.pop()
