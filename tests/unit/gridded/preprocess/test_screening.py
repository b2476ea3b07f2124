"""Screening excludes sentinel values and gross errors, and keeps genuine extremes."""

import numpy as np
import pytest
from support.windows import simulate_window

from smoothda.gridded.preprocess.screening import screen_values

CLEAN_VALUES = 10 + simulate_window(missing_fraction=0)[0].to_numpy()
LAND_CELLS = np.s_[:, :2, :2]
CORRUPTIONS = {
    "one sentinel": [(LAND_CELLS, 254)],
    "two sentinels": [(np.s_[:, 0, :2], -9999), (np.s_[:, 1, :2], -999)],
    "land as zero": [(LAND_CELLS, 0)],
    "land at an in-range constant": [(LAND_CELLS, 15)],
    "isolated outlier": [(np.s_[5, 4, 4], 150)],
    "constant time slice": [(np.s_[3], 14)],
}


@pytest.mark.parametrize("corruption_name", CORRUPTIONS)
def test_screen_excludes_and_reports_corrupt_values(corruption_name):
    values = CLEAN_VALUES.copy()
    for index, value in CORRUPTIONS[corruption_name]:
        values[index] = value
    result = screen_values(values, (), keep_all=False)
    np.testing.assert_array_equal(result.excluded_mask, values != CLEAN_VALUES)
    assert result.report[0].startswith(f"{result.excluded_mask.sum()} ")
    assert not screen_values(values, (), keep_all=True).excluded_mask.any()


@pytest.mark.parametrize("seed", range(8))
def test_screen_keeps_genuine_extremes(seed):
    field = simulate_window(seed, missing_fraction=0.1)[0].to_numpy() - 5
    precipitation = np.maximum(field - 0.5, 0) ** 3
    precipitation[:, 0, 0] = 0
    for values in (field, precipitation, np.exp(field), np.round(field)):
        assert screen_values(values, (), keep_all=False).report == []


def test_screen_excludes_declared_missing_value_within_valid_range():
    values = np.round(CLEAN_VALUES)
    np.testing.assert_array_equal(screen_values(values, [15], keep_all=True).excluded_mask, values == 15)


def test_screen_keeps_constant_offset_and_sparse_precipitation():
    offset_values = CLEAN_VALUES.copy()
    offset_values[:, 3, 3] -= 40
    precipitation = np.zeros_like(CLEAN_VALUES)
    precipitation[4, 2:4, 2:7] = np.reshape([0.01, 0.02, 0.03, 0.05, 0.08, 0.1, 0.2, 1.7, 5.5, 6.8], (2, 5))
    assert [
        screen_values(values, (), keep_all=False).report for values in (offset_values, precipitation)
    ] == [
        [],
        [],
    ]


def test_screen_rejects_ambiguous_majority_floor_value():
    reflectivity = np.where(CLEAN_VALUES > 16.5, 10 * (CLEAN_VALUES - 16), -32)
    with pytest.raises(ValueError, match="--missing=-32, or fit it with --keep-all"):
        screen_values(reflectivity, (), keep_all=False)
