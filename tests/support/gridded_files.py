"""A small gridded data set with one missing value, and helpers for the tests that read it from files."""

import numpy as np
import pandas as pd
import xarray as xr

from smoothda.gridded import read
from smoothda.gridded.grid.regular import Grid
from smoothda.gridded.preprocess.screening import screen_values

SAMPLE_VALUES = np.round(np.random.default_rng(0).normal(10, 1, (4, 3, 5)), 2)
SAMPLE_VALUES[1, 2, 3] = np.nan
SAMPLE_ARRAY = xr.DataArray(
    SAMPLE_VALUES,
    {"time": pd.date_range("2020-01-11", periods=4), "x": [0.5, 1, 1.5], "y": np.arange(5)},
    name="value",
)
SAMPLE_TABLE = SAMPLE_ARRAY.to_dataframe().reset_index()


def read_grid(path, **options) -> Grid:
    return Grid(read(path, **options).data)


def compute_screened_values(grid: Grid):
    return screen_values(grid.align_array(grid.template), (), keep_all=False).values


def format_csv(table=SAMPLE_TABLE, **options):
    return table.to_csv(index=False, **options)
