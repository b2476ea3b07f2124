"""Result files: atomic writes on a full disk, and compatibility with every released format."""

import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from support.artifacts import BASELINE

from smoothda import results


def test_failed_save_reports_path_and_preserves_existing_file(tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    path = tmp_path / "result.nc"
    results.save(xr.DataTree(xr.Dataset({"x": 1.0})), path)
    script = (
        "import sys, numpy, xarray; from smoothda import results;"
        "results.save(xarray.DataTree(xarray.Dataset({'x': ('i', numpy.ones(10**6))})), sys.argv[1], True)"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, path], preexec_fn=limit_file_size, capture_output=True, text=True
    )
    assert f"could not write {path}" in process.stderr
    assert results.load(path)["x"] == 1
    assert list(tmp_path.iterdir()) == [path]


def test_load_reads_all_groups_of_format_1():
    result = results.load(BASELINE / "format-1.nc")
    assert set(result.children) == {
        "posterior",
        "warmup_posterior",
        "sample_stats",
        "warmup_sample_stats",
        "field",
    }
    np.testing.assert_allclose(result["posterior"]["u0"].mean(), result["field"]["mean"][0])


def test_load_rejects_newer_format(tmp_path):
    xr.Dataset(attrs={"smoothda_format": 99}).to_netcdf(tmp_path / "newer.nc")
    with pytest.raises(ValueError, match="upgrade"):
        results.load(tmp_path / "newer.nc")
