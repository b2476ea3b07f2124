import numpy as np
import pytest
import xarray as xr

from smoothda import results
from smoothda_replication.pipeline.report.comparison import describe_file_difference


@pytest.mark.parametrize(
    ("actual", "description"),
    [
        ([1.0, 2.0001, np.nan], ""),
        ([1.0, 2.02, np.nan], "a/x differs by 1.26% of its RMS"),
        ([1.0, 2.0, 3.0], "a/x differs in shape, text or missing values"),
        ([1.0, 2.0], "a/x differs in shape, text or missing values"),
    ],
)
def test_summaries_are_compared_relative_to_their_rms(actual, description, tmp_path):
    for name, values in (("reference", [1.0, 2.0, np.nan]), ("actual", actual)):
        results.save(xr.DataTree.from_dict({"a": xr.Dataset({"x": ("i", values)})}), tmp_path / f"{name}.nc")
    assert describe_file_difference(tmp_path / "actual.nc", tmp_path / "reference.nc") == description
