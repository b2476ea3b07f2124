"""The meaning of the arguments `seed` and `progress` in every public function."""

from numbers import Integral
from typing import Any

import numpy as np
from tqdm.auto import tqdm

Seed = int | np.random.Generator | None


def resolve_seed(seed: Seed) -> int:
    """Return the integer that reproduces a run. It is drawn from a generator, or from the OS for None."""
    if seed is None or isinstance(seed, np.random.Generator):
        return int(np.random.default_rng(seed).integers(2**63))
    if not (isinstance(seed, Integral) and seed >= 0):
        raise ValueError(f"seed must be an integer of at least 0, a NumPy Generator or None, got {seed!r}")
    return int(seed)


def create_progress_bar(progress: bool | None, description: str, **options: Any) -> tqdm:
    """Return a progress bar on standard error. With `progress=None` only terminals show it."""
    is_disabled = None if progress is None else not progress
    return tqdm(desc=description, disable=is_disabled, **options)
