"""Numba compilation, with a disk cache keyed by the processor type and by the source of every callee."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core.registry import cpu_target
from platformdirs import user_cache_dir

from smoothda._utils.sources import compute_source_digest

# Not full fastmath, which would let the compiler drop the checks for NaN. Even these flags fold
# `math.isfinite` to True, so compiled code tests for NaN by comparisons.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

_numba_config: Any = numba.config

# Numba compiles a callee again for each literal argument. These casts make the argument a run-time value.
runtime_int = cast(Callable[[int], int], np.int64)
runtime_bool = cast(Callable[[bool], bool], np.bool_)


def get_target_description() -> tuple[str, str, str]:
    """Return the LLVM triple, the processor name and the instruction set features that Numba compiles for."""
    return cpu_target.target_context.codegen().magic_tuple()


def _get_cache_directory(module: str) -> Path:
    # Numba numbers the data files in a directory without locking, so two processor types that compile at the
    # same time could load each other's code, which assumes another vector width.
    target_digest = hashlib.sha256(repr(get_target_description()).encode()).hexdigest()[:8]
    root = Path(_numba_config.CACHE_DIR or user_cache_dir("smoothda"))
    return root / target_digest / compute_source_digest(module)


def compile_cached[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache its machine code on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    original_settings = _numba_config.CACHE_DIR, _numba_config.CACHE_LOCATOR_CLASSES
    _numba_config.CACHE_DIR = str(_get_cache_directory(function.__module__))
    # The other locators fall back to directories that are not keyed by the digest, and so serve stale code.
    _numba_config.CACHE_LOCATOR_CLASSES = "UserProvidedCacheLocator"
    # Numba raises if the directory is not writable. The function is then compiled in each process.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    _numba_config.CACHE_DIR, _numba_config.CACHE_LOCATOR_CLASSES = original_settings
    return cast(Function, dispatcher)


def is_cached(function: Any) -> bool:
    """Return whether `function` has machine code in memory or on disk."""
    directory = function.stats.cache_path
    return bool(
        function.signatures or (directory and any(Path(directory).glob(f"*.{function.__name__}-*.nbi")))
    )


def compile_internal[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only compiled code calls, without the wrappers for Python."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def compile_nonallocating[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an internal function that cannot allocate, and so needs no reference counting."""
    dispatcher: Any = compile_internal(function)
    dispatcher.targetoptions["_nrt"] = False
    return cast(Function, dispatcher)


def compile_inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a non-allocating function that is always inlined, so that constant arguments are folded."""
    dispatcher: Any = compile_nonallocating(function)
    dispatcher.targetoptions["forceinline"] = True
    return cast(Function, dispatcher)


@compile_nonallocating
def copy_vector(target: Any, source: Any) -> None:
    """Copy `source` to the start of `target`. Numba takes seconds to compile an assignment to a slice."""
    for i in range(len(source)):
        target[i] = source[i]


@compile_inlined
def multiply_complex(a: complex, b: complex) -> complex:
    """Return a · b, for use in loops that should vectorise. Either factor may be real.

    Since Python 3.14, Numba's `*` calls a function that recovers infinities from NaN, and that call
    prevents vectorisation.
    """
    return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
