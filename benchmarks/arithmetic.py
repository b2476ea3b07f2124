"""The floating-point operation count of a Navier-Stokes time step, and the core's peak throughput."""

from functools import partial

from timing import measure_min_seconds

# isort: split
import numba
import numpy as np

from smoothda.models.navier_stokes import product
from smoothda.models.navier_stokes.simd import LANE_COUNT, broadcast_complex, load_pack, store_pack

#: Additions and multiplications in a butterfly of each radix, excluding its twiddle factors.
BUTTERFLY_FLOPS = {2: 4, 3: 16, 4: 16}
FIRST_BUTTERFLY_FLOPS = 19  # the mean of the forward and inverse transforms
SQUARING_FLOPS = 60  # for four points, including the adjacent FFT passes
ITERATION_COUNT = 10**6


@numba.njit(fastmath={"contract"})
def run_multiply_adds(planes: np.ndarray, factor: float) -> None:
    """Run 12 independent dependency chains of fused multiply-adds, all in registers."""
    a, b, c = load_pack(planes, 0), load_pack(planes, LANE_COUNT), load_pack(planes, 2 * LANE_COUNT)
    d, e, f = (
        load_pack(planes, 3 * LANE_COUNT),
        load_pack(planes, 4 * LANE_COUNT),
        load_pack(planes, 5 * LANE_COUNT),
    )
    addend = broadcast_complex(complex(factor, factor))
    for _ in range(ITERATION_COUNT):
        a, b, c = factor * a + addend, factor * b + addend, factor * c + addend
        d, e, f = factor * d + addend, factor * e + addend, factor * f + addend
    store_pack(planes, 0, a + b + c + d + e + f)


def count_step_flops(n: int) -> float:
    """Return the operations in a step: the transforms, the squaring, and 46 per mode of the half plane."""
    band = product.build_band_layout(n // 2 - 1)
    size = len(band.plan.roots)
    transform_flops = size / 3 * FIRST_BUTTERFLY_FLOPS
    for radix, span in band.plan.passes[:, :2]:
        transform_flops += size / radix * (BUTTERFLY_FLOPS[radix] + 6 * (radix - 1) * (1 - LANE_COUNT / span))
    last_pass_flops = 2 * band.width * size / 4 * BUTTERFLY_FLOPS[4] + size**2 / 4 * SQUARING_FLOPS
    return 2 * (band.width + size) * transform_flops + last_pass_flops + 46 * ((n - 1) ** 2 - 1) / 2


def measure_max_flop_rate() -> float:
    """Return the core's fused multiply-add throughput, in floating-point operations per second."""
    return (
        24
        * LANE_COUNT
        * ITERATION_COUNT
        / measure_min_seconds(partial(run_multiply_adds, np.ones((2, 6 * LANE_COUNT)), 0.5))
    )
