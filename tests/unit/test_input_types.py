"""Labels, masks, dtypes and memory layouts give the plain array's answer, or an error that names them."""

import numpy as np
import pandas as pd
import pint
import pytest
import xarray as xr

from smoothda.covariances import Correlated, White
from smoothda.filters import LinearGaussian, StateSpace, kalman_smoother, particle_filter
from smoothda.generalized import Generalized
from smoothda.mcmc import PCN, sample
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior, MaternPrior, PowerLawPrior
from smoothda.problem import InverseProblem
from smoothda.scores import covers, score
from smoothda.variational import Laplace, four_d_var

VALUES = np.arange(1.0, 10).reshape(3, 3)
COORDINATES = {"x": [0.1, 0.2, 0.3], "y": [10.0, 20.0, 30.0]}
GRID = xr.DataArray(VALUES, COORDINATES)
STATIONS = ["a", "b", "c"]
REARRANGEMENTS = {
    "transposed": lambda grid: grid.T,
    "reversed": lambda grid: grid.isel(x=slice(None, None, -1)),
    "both": lambda grid: grid.isel(y=[2, 0, 1]).T,
    "single-precision coordinates": lambda grid: grid.assign_coords(x=grid.x.astype(np.float32)),
    "data frame": lambda grid: grid.isel(y=[2, 0, 1]).T.to_pandas(),
    "fortran order": lambda grid: np.asfortranarray(grid),
    "nested lists": lambda grid: grid.to_numpy().tolist(),
    "big-endian": lambda grid: grid.to_numpy().astype(">f8"),
    "zero imaginary part": lambda grid: np.fft.ifft(np.fft.fft(grid)),
}


def estimate_state(convert_prediction, values=GRID, noise=0.01):
    def forward(state):
        return convert_prediction(GRID.copy(data=state.reshape(3, 3)))

    return four_d_var(
        InverseProblem(forward, Observations(values, noise), GaussianPrior(np.zeros(9), 1))
    ).state


@pytest.mark.parametrize("name", REARRANGEMENTS)
def test_prediction_and_noise_are_aligned_to_observations(name):
    rearrange = REARRANGEMENTS[name]
    expected = VALUES / (1 + VALUES / 10)
    np.testing.assert_allclose(
        estimate_state(rearrange, noise=rearrange(GRID / 10)), expected.ravel(), rtol=1e-5
    )


@pytest.mark.parametrize("name", REARRANGEMENTS)
def test_states_are_aligned_to_a_named_grid(name):
    state = REARRANGEMENTS[name](GRID)
    prior = MaternPrior(COORDINATES, 2, 0.1, 1, mean=state)
    np.testing.assert_allclose(prior.mean, VALUES.ravel())
    problem = InverseProblem(np.asarray, Observations(VALUES, 1.0), prior.given(2, 0.1, 1))
    np.testing.assert_allclose(Laplace(problem, state).mean, VALUES)
    assert problem.log_likelihood(state) == pytest.approx(0, abs=1e-12)
    np.testing.assert_allclose(sample(PCN(problem, 1e-9, start=state), 5)["field"]["mean"], VALUES, atol=1e-6)


@pytest.mark.parametrize("name", REARRANGEMENTS)
def test_truth_is_aligned_to_members(name):
    members = xr.concat([GRID - 1, GRID + 1], "member")
    np.testing.assert_allclose(score(members, REARRANGEMENTS[name](GRID)).crps, 0.5)
    assert covers(members, REARRANGEMENTS[name](GRID)).all()


def test_member_dimension_need_not_be_first():
    members = xr.concat([GRID - 1, GRID, GRID + 1], "member").transpose("y", "x", "member")
    np.testing.assert_allclose(score(members, GRID).squared_error, 0, atol=1e-20)


@pytest.mark.parametrize(
    ("convert_prediction", "message"),
    [
        (lambda grid: grid.assign_coords(x=grid.x + 0.1), "labels .* along 'x'"),
        (lambda grid: grid.rename(x="z").T, "has the dimensions"),
    ],
)
def test_prediction_with_unmatched_labels_is_rejected(convert_prediction, message):
    with pytest.raises(ValueError, match=message):
        estimate_state(convert_prediction)


def test_default_pandas_index_is_positional_unless_ambiguous():
    prediction = pd.Series([1.0, 2.0, 3.0])
    subset = Observations(pd.Series([0.0] * 3, index=[0, 4, 7]), 1.0)
    np.testing.assert_array_equal(subset.select_outputs(prediction, np.empty(0)), [1, 2, 3])
    with pytest.raises(ValueError, match="match by position"):
        Observations(pd.Series([0.0] * 3, index=[2, 0, 1]), 1.0).select_outputs(prediction, np.empty(0))


def test_prior_arguments_are_aligned_by_label():
    mean = pd.Series([1.0, 2.0, 3.0], STATIONS)
    covariance = pd.DataFrame(np.diag([1.0, 4.0, 9.0]), STATIONS, STATIONS)
    np.testing.assert_allclose(GaussianPrior(mean, covariance.iloc[::-1, ::-1]).std, [1, 2, 3])
    np.testing.assert_allclose(GaussianPrior(mean, (mean**2)[::-1]).std, [1, 2, 3])
    np.testing.assert_allclose(PowerLawPrior(mean, 1, 1, mean=mean[::-1]).mean, [1, 2, 3])
    model = LinearGaussian(covariance[::-1], covariance, covariance.iloc[:, ::-1], mean, covariance)
    np.testing.assert_allclose([model.transition, model.observation], [covariance, covariance])


@pytest.mark.parametrize(
    "run_filter",
    [
        lambda *arguments: kalman_smoother(*arguments)[0],
        lambda *arguments: particle_filter(*arguments)["mean"],
    ],
)
def test_filter_data_are_ordered_by_time_and_noise_by_station(run_filter):
    model = LinearGaussian(0.9 * np.eye(3), np.eye(3), np.eye(3), np.zeros(3), np.eye(3))
    noise = pd.Series([1.0, 2.0, 3.0], STATIONS)
    data = xr.DataArray(VALUES.T / 5, {"station": STATIONS}, ("station", "time"))
    np.testing.assert_allclose(
        run_filter(model, data, noise[::-1]), run_filter(model, VALUES / 5, noise.to_numpy())
    )


def test_missing_truth_gives_nan_scores():
    members = np.array([[0.0, 1.0], [2.0, 3.0]])
    for truth in (np.ma.masked_equal([1.0, -999.0], -999.0), [1.0, np.nan]):
        np.testing.assert_equal(score(members, truth).crps, [0.5, np.nan])
        np.testing.assert_equal(covers(members, truth), [1, np.nan])


def test_masked_prediction_is_a_failed_solve():
    problem = InverseProblem(
        lambda state: np.ma.masked_less(state, 0), Observations([1.0], 1.0), GaussianPrior([0], 1)
    )
    assert np.isnan(problem.log_likelihood([-1.0]))


def test_masked_particle_gets_no_weight():
    model = StateSpace(
        lambda generator, count: generator.normal(size=(count, 1)),
        lambda generator, states: generator.normal(0 * states),
        lambda states: np.ma.masked_less(states, 0),
    )
    assert particle_filter(model, [[0.0]], 1e6, 4000)["mean"].item() == pytest.approx(
        (2 / np.pi) ** 0.5, abs=0.06
    )


def predict_values(values):
    return Observations([1.0, 2.0], 1.0).select_outputs(values, np.empty(0))


CONSUMERS = {
    "observations": lambda values: Observations(values, 1.0),
    "prediction": predict_values,
    "noise": lambda values: Observations([1.0, 2.0], values),
    "mean": lambda values: GaussianPrior(values, 1.0),
    "grid": lambda values: MaternPrior([values], 2, 1, 1),
    "truth": lambda values: score(np.ones((3, 2)), values),
}


@pytest.mark.parametrize("consumer", CONSUMERS)
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.array([1 + 2j, 2]), "must be real"),
        (np.array(["2020-01-01", "2020-01-02"], "datetime64[D]"), "got datetime64"),
        (pint.Quantity(np.array([1.0, 2.0]), "km"), "quantity with units"),
    ],
)
def test_values_that_a_cast_would_misread_are_rejected(consumer, values, message):
    with pytest.raises(TypeError, match=message):
        CONSUMERS[consumer](values)


@pytest.mark.parametrize("consumer", ["noise", "mean", "grid"])
def test_masked_values_are_rejected_where_none_may_be_missing(consumer):
    with pytest.raises(ValueError, match="must be finite and unmasked"):
        CONSUMERS[consumer](np.ma.masked_equal([1.0, 999.0], 999.0))


def test_complex_data_with_a_missing_value_are_rejected():
    with pytest.raises(TypeError, match="must be real"):
        Observations([1 + 2j, np.nan], 1.0)


def test_masked_scalar_truth_has_no_coverage():
    assert np.isnan(covers(np.linspace(-1, 1, 50), np.ma.array(0.0, mask=True)))


def test_weights_are_aligned_to_members():
    members = xr.DataArray([0.0, 10.0], {"member": ["a", "b"]})
    weights = xr.DataArray([0.1, 0.9], {"member": ["b", "a"]})
    assert score(members, 0.0, weights).squared_error == pytest.approx(1)


def test_descending_single_precision_coordinates_are_matched():
    mean = GRID.assign_coords(x=GRID.x.astype(np.float32))[::-1]
    np.testing.assert_array_equal(MaternPrior(COORDINATES, 2, 1, 1, mean=mean).mean, VALUES.ravel())


def test_fixing_hyperparameters_keeps_the_labels():
    prior = PowerLawPrior(pd.Series([1.0, 4.0, 9.0], STATIONS), 1, 1).given(1, 1)
    assert list(prior.validate_state("state", pd.Series([3.0, 2.0, 1.0], STATIONS[::-1]))) == [1, 2, 3]


def compute_misfit(values, noise):
    return np.sum(Observations(values, noise).errors.compute_residuals(np.zeros(values.size)) ** 2)


@pytest.mark.parametrize(
    "covariance",
    [
        White(pd.Series([1.0, 2.0, 5.0], STATIONS)),
        Correlated(pd.DataFrame(np.diag([1.0, 2.0, 5.0]) + 0.5, STATIONS, STATIONS)),
        Generalized.scattered(1.0, 0.1, pd.Series([0.0, 0.1, 5.0], STATIONS)),
        Generalized(1.0, 0.1, pd.Series([0.0, 0.1, 5.0], STATIONS)),
    ],
)
def test_labelled_covariance_is_aligned_to_the_data(covariance):
    values = pd.Series([1.0, 0.0, 3.0], STATIONS)
    expected = np.sum(covariance.whiten(values.to_numpy()) ** 2)
    assert compute_misfit(values[::-1], covariance) == pytest.approx(expected)


def test_gridded_covariance_is_aligned_to_transposed_data():
    covariance = Generalized(1.0, 0.1, GRID.x, GRID.y)
    expected = np.sum(covariance.whiten(VALUES.ravel()) ** 2)
    assert compute_misfit(GRID.T[::-1], covariance) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(10))
def test_covariances_with_rounding_errors_are_accepted(seed):
    generator = np.random.default_rng(seed)
    x = np.linspace(0, 1, 30)
    kernel = np.exp(-abs(x[:, None] - x) / 0.3)
    indices = generator.choice(30, 4, replace=False)
    kriging_covariance = (
        kernel - kernel[:, indices] @ np.linalg.inv(kernel[indices][:, indices]) @ kernel[indices]
    )
    members = generator.normal(size=(5, 30)).astype(np.float32)
    for covariance in (kriging_covariance, members.T * members[:, 0] ** 2 @ members):
        root = GaussianPrior(np.zeros(30), covariance).apply_synthesis(np.eye(30))
        np.testing.assert_allclose(root.T @ root, covariance, atol=1e-5 * covariance.max())
