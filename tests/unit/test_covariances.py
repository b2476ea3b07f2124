"""Every `Covariance` implementation against dense linear algebra, on fixed and on generated inputs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import linalg, sparse
from support.covariances import GENERALIZED_COVARIANCES, NONUNIFORM_AXIS

from smoothda.covariances import Correlated, White
from smoothda.generalized import Generalized, SparseCovariance

TOEPLITZ_MATRIX = linalg.toeplitz(0.5 ** np.arange(7))
CASES = {
    name: (covariance, covariance.matrix.toarray()) for name, covariance in GENERALIZED_COVARIANCES.items()
}
CASES |= {
    "white": (White(1 + NONUNIFORM_AXIS), np.diag(1 + NONUNIFORM_AXIS)),
    "correlated": (Correlated(TOEPLITZ_MATRIX), TOEPLITZ_MATRIX),
}
CASES["sparse"] = SparseCovariance(sparse.csr_array(TOEPLITZ_MATRIX)), TOEPLITZ_MATRIX


@pytest.mark.parametrize("has_missing_values", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_whitening_and_log_determinant_match_dense_algebra(name, has_missing_values):
    covariance, matrix = CASES[name]
    if has_missing_values:
        present = np.arange(len(matrix)) % 3 != 1
        covariance = covariance.restrict(present)
        matrix = (
            covariance.matrix.toarray()
            if name in GENERALIZED_COVARIANCES
            else matrix[np.ix_(present, present)]
        )
    whitened_basis = covariance.whiten(np.eye(len(matrix)))
    np.testing.assert_allclose(whitened_basis @ whitened_basis.T, np.linalg.inv(matrix), atol=1e-10)
    np.testing.assert_allclose(covariance.whiten_transpose(np.eye(len(matrix))), whitened_basis.T, atol=1e-10)
    np.testing.assert_allclose(covariance.whiten(np.eye(len(matrix))[0]), whitened_basis[0], atol=1e-12)
    inverse_square_root = covariance.symmetric_whitener(len(matrix))(np.eye(len(matrix)))
    np.testing.assert_allclose(inverse_square_root, linalg.inv(linalg.sqrtm(matrix)), atol=1e-8)
    assert covariance.log_determinant(len(matrix)) == pytest.approx(np.linalg.slogdet(matrix)[1])


PROPERTY_SETTINGS = settings(derandomize=True, database=None, deadline=None)
VARIANCES = st.floats(0.01, 100)
SQUARED_LENGTHS = st.just(0.0) | st.floats(0.01, 10)
SPACINGS = st.floats(0.2, 2)


def assert_matches_dense_matrix(covariance, matrix):
    """Assert that the whitening operators and log-determinant of `covariance` are those of `matrix`."""
    size = len(matrix)
    identity = np.eye(size)
    whitening_matrix = covariance.whiten(identity).T
    np.testing.assert_allclose(whitening_matrix @ matrix @ whitening_matrix.T, identity, atol=1e-8)
    # Scale both sides by the largest entry, so that the absolute tolerances apply to any variance.
    scale = np.abs(whitening_matrix).max()
    np.testing.assert_allclose(
        covariance.whiten_transpose(identity) / scale, whitening_matrix / scale, atol=1e-10
    )
    sd = np.ones(size) if isinstance(covariance, Generalized) else np.sqrt(np.diag(matrix))
    eigenvalues, eigenvectors = np.linalg.eigh(matrix / np.outer(sd, sd))
    np.testing.assert_allclose(
        covariance.symmetric_whitener(size)(identity) / scale,
        eigenvectors / np.sqrt(eigenvalues) @ eigenvectors.T / sd[:, None] / scale,
        atol=1e-6,
    )
    assert covariance.log_determinant(size) == pytest.approx(np.linalg.slogdet(matrix)[1], abs=1e-8)


def build_dense_laplacian(points, period):
    """Return the finite-volume -d²/dx² at increasing `points`, assembled independently of `Generalized`."""
    point_count = len(points)
    if period is not None:
        padded_points = np.r_[points[-1] - period, points, points[0] + period]
    else:
        padded_points = np.r_[2 * points[0] - points[1], points, 2 * points[-1] - points[-2]]
    cell_widths = (padded_points[2:] - padded_points[:-2]) / 2
    laplacian = np.zeros((point_count, point_count))
    for i in range(point_count - (period is None)):
        j = (i + 1) % point_count
        distance = padded_points[i + 2] - padded_points[i + 1]
        difference = np.eye(point_count)[i] - np.eye(point_count)[j]
        laplacian += np.outer(difference, difference) / (distance * (cell_widths[i] + cell_widths[j]) / 2)
    return laplacian


def generate_masks(size, min_present_count=1):
    return arrays(bool, size, fill=st.nothing()).filter(lambda present: present.sum() >= min_present_count)


@st.composite
def generate_axes(draw, max_point_count):
    """Return increasing coordinates, uniform or not, and their period or None."""
    point_count = draw(st.integers(2, max_point_count))
    if draw(st.booleans()):
        spacings = np.full(point_count, draw(SPACINGS))
    else:
        # Discrete values avoid spacings that differ by less than the tolerance for a uniform grid.
        spacings = draw(arrays(int, point_count, elements=st.integers(2, 20), fill=st.nothing())) / 10
    return np.cumsum(spacings), float(spacings.sum()) if draw(st.booleans()) else None


@PROPERTY_SETTINGS
@given(st.integers(1, 8), st.booleans(), st.data())
def test_white_matches_diagonal_matrix_before_and_after_restriction(size, is_scalar, data):
    variance = data.draw(
        VARIANCES if is_scalar else arrays(float, size, elements=VARIANCES, fill=st.nothing())
    )
    present = data.draw(generate_masks(size))
    matrix = variance * np.eye(size)
    assert_matches_dense_matrix(White(variance), matrix)
    assert_matches_dense_matrix(White(variance).restrict(present), matrix[np.ix_(present, present)])


@PROPERTY_SETTINGS
@given(st.integers(1, 6), VARIANCES, st.data())
def test_correlated_matches_dense_matrix_before_and_after_restriction(size, variance, data):
    factor = data.draw(arrays(float, (size, size), elements=st.floats(-2, 2), fill=st.nothing()))
    present = data.draw(generate_masks(size))
    matrix = variance * (factor @ factor.T + 0.1 * np.eye(size))
    assert_matches_dense_matrix(Correlated(matrix), matrix)
    assert_matches_dense_matrix(Correlated(matrix).restrict(present), matrix[np.ix_(present, present)])


@PROPERTY_SETTINGS
@given(VARIANCES, SQUARED_LENGTHS, generate_axes(max_point_count=6), generate_axes(max_point_count=5))
def test_generalized_on_2d_grid_matches_kronecker_sum(variance, length2, x_axis, y_axis):
    (x, x_period), (y, y_period) = x_axis, y_axis
    laplacian = np.kron(build_dense_laplacian(x, x_period), np.eye(len(y))) + np.kron(
        np.eye(len(x)), build_dense_laplacian(y, y_period)
    )
    assert_matches_dense_matrix(
        Generalized(variance, length2, x, y, period=(x_period, y_period)),
        variance * (np.eye(len(laplacian)) + length2 * laplacian),
    )


@PROPERTY_SETTINGS
@given(VARIANCES, SQUARED_LENGTHS, generate_axes(max_point_count=9), st.data())
def test_generalized_on_1d_grid_matches_laplacian_of_present_points(variance, length2, axis, data):
    points, period = axis
    present = data.draw(generate_masks(len(points), min_present_count=2))

    def build_dense_covariance(points):
        return variance * (np.eye(len(points)) + length2 * build_dense_laplacian(points, period))

    covariance = Generalized(variance, length2, points, period=period)
    assert_matches_dense_matrix(covariance, build_dense_covariance(points))
    assert_matches_dense_matrix(covariance.restrict(present), build_dense_covariance(points[present]))
