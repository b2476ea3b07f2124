"""Single-threaded BLAS, and a test of whether a user's function is thread-safe."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps

import numpy as np
import scipy.linalg  # noqa: F401  (loads the BLAS of SciPy, so that the controller finds it)
from threadpoolctl import ThreadpoolController

from smoothda._utils.arrays import Floats

_THREAD_TEST_SECONDS = 0.2
_SWITCH_INTERVAL_SECONDS = 1e-6  # exposes a race in pure Python code, which the default of 5 ms rarely does
_MIN_THREAD_TEST_CALL_COUNT = 3  # for each thread
_THREAD_TEST_TOLERANCE = 1e-4  # relative to the differences between the inputs' outputs

# Locating the BLAS libraries takes as long as a small 4D-Var.
_get_controller = cache(ThreadpoolController)


def limit_blas_threads[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Threads slow BLAS on small matrices, and make its rounding depend on the core count."""

    @wraps(function)
    def call_with_limit(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        with _get_controller().limit(limits=1, user_api="blas"):
            return function(*arguments, **options)

    return call_with_limit


def require_thread_safety(
    evaluate: Callable[[Floats], Floats], inputs: list[Floats], argument_name: str = "threads"
) -> None:
    """Raise ValueError if `evaluate` changes its outputs when each of `inputs` has its own thread."""
    expected_outputs = np.nan_to_num([evaluate(values) for values in inputs])
    tolerance = _THREAD_TEST_TOLERANCE * np.ptp(expected_outputs, axis=0) + 1e-12 * np.abs(
        expected_outputs[0]
    )
    deadline = time.monotonic() + _THREAD_TEST_SECONDS

    def is_reproducible(values: Floats, expected: Floats) -> bool:
        call_count = 0
        while call_count < _MIN_THREAD_TEST_CALL_COUNT or time.monotonic() < deadline:
            if (np.abs(np.nan_to_num(evaluate(values)) - expected) > tolerance).any():
                return False
            call_count += 1
        return True

    original_interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)
    try:
        with ThreadPoolExecutor(len(inputs)) as pool:
            is_thread_safe = all(pool.map(is_reproducible, inputs, expected_outputs))
    finally:
        sys.setswitchinterval(original_interval)
    if not is_thread_safe:
        setting = f"threads={len(inputs)}" if argument_name == "threads" else argument_name
        raise ValueError(
            f"{setting} requires a thread-safe model, but concurrent calls returned other values than "
            f"serial ones: remove the buffers or files that calls share, or use {argument_name}=1"
        )
