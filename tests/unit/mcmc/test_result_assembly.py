"""The layout of the result tree."""

import json

import arviz
import pytest
import xarray as xr
from support.mcmc_kernels import build_kernel

from smoothda import results
from smoothda.mcmc import PCN, sample, summarise


def test_saved_result_opens_in_xarray_and_arviz(tmp_path):
    result, path = sample(build_kernel(PCN), 300, seed=7), tmp_path / "chains.nc"
    results.save(result, path)
    assert results.load(path).identical(result)
    assert json.loads(xr.load_datatree(path).attrs["settings"])["seed"] == 7
    assert arviz.ess(arviz.from_netcdf(path))["alpha"] == pytest.approx(summarise(result).ess_bulk["alpha"])
    with pytest.raises(FileExistsError):
        results.save(result, path)
