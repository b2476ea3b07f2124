"""Garbage collector settings for our own processes. The library never changes them in a user's process."""

import atexit
import gc

_ALLOCATIONS_PER_COLLECTION = 20_000


def reduce_gc_frequency() -> None:
    """Collect less often: scanning the libraries' objects at import and exit is a quarter of a short run."""
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
