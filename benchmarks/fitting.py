"""Time `smoothda fit` at several grid sizes, each in a new process on all cores."""

import tempfile
from collections.abc import Iterator

from timing import SMOOTHDA_EXECUTABLE, measure_subprocess, print_table

# isort: split
import iris_sample_data
import numpy as np
from scipy import ndimage
from support.windows import simulate_window


def write_cloud_masked_file(shape: tuple[int, int, int], path: str) -> str:
    """Write simulated data with a third of the values missing in cloud-shaped gaps, and return `path`."""
    data, _ = simulate_window(5, shape, missing_fraction=0, torus_size=2 * max(shape) + 1)
    mask_field = ndimage.gaussian_filter(np.random.default_rng(5).normal(size=shape), (0, 6, 6))
    data.where(mask_field < np.quantile(mask_field, 2 / 3)).to_netcdf(path)
    return path


def generate_rows(directory: str) -> Iterator[list[object]]:
    """Yield a table row for each fit. `directory` stores the input files and the Numba cache."""

    def measure_fit(path: str) -> tuple[float, float]:
        with tempfile.TemporaryDirectory() as output_directory:
            return measure_subprocess(
                SMOOTHDA_EXECUTABLE, "fit", path, "-o", output_directory, "--quiet", NUMBA_CACHE_DIR=directory
            )[:2]

    simulate_window(5, (20, 32, 32))[0].to_netcdf(small_path := f"{directory}/small.nc")
    yield ["first fit, with compilation", *measure_fit(small_path)]
    yield ["32 × 32 × 20, 20% missing", *measure_fit(small_path)]
    yield [
        "108 × 96 × 25, 33% cloud-masked",
        *measure_fit(write_cloud_masked_file((25, 108, 96), f"{directory}/medium.nc")),
    ]
    yield [
        "216 × 192 × 25, 33% cloud-masked",
        *measure_fit(write_cloud_masked_file((25, 216, 192), f"{directory}/large.nc")),
    ]
    yield ["North America, 49 × 37 × 240", *measure_fit(f"{iris_sample_data.path}/A1B_north_america.nc")]
    yield ["OSTIA, 432 × 18 × 54", *measure_fit(f"{iris_sample_data.path}/ostia_monthly.nc")]


with tempfile.TemporaryDirectory() as temporary_directory:
    print_table("`smoothda fit`", ["data", "seconds", "peak MB"], generate_rows(temporary_directory))
