"""Labelled data, noise and truth give the same results in any order."""

import numpy as np
import pandas as pd
import pytest

from smoothda.covariances import White
from smoothda.filters import LinearGaussian, StateSpace, kalman_filter, particle_filter

NAMES = ["a", "b"]
IDENTITY = pd.DataFrame(np.eye(2), NAMES, NAMES)
MODEL = LinearGaussian(IDENTITY, IDENTITY, IDENTITY, pd.Series(0.0, NAMES), IDENTITY)
DATA = pd.DataFrame([[3.0, -3.0], [1.0, np.nan]], pd.date_range("2020", periods=2), NAMES)
NOISE = pd.Series([1.0, 4.0], NAMES)


@pytest.mark.parametrize(
    "data",
    [DATA[["b", "a"]], DATA.T[::-1], DATA.astype("Float64"), [DATA.iloc[0], DATA.iloc[1, ::-1]]],
    ids=["reordered", "transposed", "nullable", "series"],
)
@pytest.mark.parametrize("noise", [NOISE[::-1], White(NOISE[::-1])], ids=["series", "covariance"])
@pytest.mark.parametrize("model", [MODEL, lambda cycle: MODEL], ids=["constant", "factory"])
def test_data_and_noise_are_aligned_to_the_model(model, data, noise):
    expected = kalman_filter(MODEL, DATA.to_numpy(), NOISE.to_numpy())[0]
    np.testing.assert_array_equal(kalman_filter(model, data, noise)[0], expected)


def test_data_are_aligned_to_labelled_predictions():
    model = StateSpace(MODEL.initial, MODEL.propagate, lambda states: states @ IDENTITY)
    expected = particle_filter(MODEL, DATA, NOISE)["mean"]
    np.testing.assert_allclose(particle_filter(model, DATA[["b", "a"]], NOISE)["mean"], expected)


def test_partly_matching_labels_are_rejected():
    with pytest.raises(ValueError, match="cannot be matched"):
        kalman_filter(MODEL, DATA.set_axis(pd.Index(["b", "A"], name="station"), axis=1), 1.0)


def test_truth_is_aligned_and_scored_only_where_present():
    result = particle_filter(MODEL, DATA, NOISE, truth=DATA.iloc[::-1, ::-1])
    expected = np.sqrt(np.nanmean((result["mean"] - DATA.to_numpy()) ** 2, axis=1))
    np.testing.assert_allclose(result.rmse, expected)
