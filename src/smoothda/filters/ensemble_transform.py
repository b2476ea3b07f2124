"""The square-root Kalman update in ensemble space, for all variables together or for each one locally.

Let the rows of Y be the members' whitened predictions, centred and divided by √(N - 1), and d the whitened
innovation of their mean. With G = YYᵀ, a variable whose anomalies are the vector a has

    the mean increment  a · w / √(N - 1), with w = (I + G)⁻¹ Y d,    and the new anomalies  (I + G)^-½ a.

A local update has its own tapered Y for each variable, and so applies each matrix function to only a few
vectors. Lanczos iterations do that in a fraction of the time of an eigendecomposition.
"""

import math

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dsyevd

from smoothda._utils.arrays import Floats, Integers
from smoothda._utils.jit import compile_cached, compile_nonallocating, runtime_bool

#: The largest trace of G at which forming it keeps half of the digits of its small eigenvalues.
_MAX_TRACE = 1e8
_TOLERANCE = 1e-7  # relative, of the Lanczos iteration and of the quadrature


def apply_global_transform(ensemble: Floats, predictions: Floats, innovation: Floats) -> tuple[Floats, float]:
    """Update `ensemble` (member, variable) in place, given the rows Y of `predictions` and d.

    Return a column with |w|² and its expected value, and the deviance dᵀ(I + YᵀY)⁻¹d + log det(I + G).
    """
    member_count, observation_count = predictions.shape
    if np.vdot(predictions, predictions) >= _MAX_TRACE:
        vectors, singular_values, _ = np.linalg.svd(predictions, full_matrices=False)
        eigenvalues = singular_values**2
    elif member_count <= observation_count:
        eigenvalues, vectors, _ = dsyevd((predictions @ predictions.T).T, overwrite_a=True)
    else:
        # YᵀY is smaller than G, and has the same non-zero eigenvalues.
        vectors = predictions @ dsyevd((predictions.T @ predictions).T, overwrite_a=True)[1]
        eigenvalues = np.einsum("ik,ik->k", vectors, vectors)
        vectors /= np.sqrt(np.where(eigenvalues > 0, eigenvalues, 1))
    return _transform_in_eigenbasis(
        ensemble, predictions, innovation, np.ascontiguousarray(vectors.T), eigenvalues
    )


@compile_cached
def _transform_in_eigenbasis(
    ensemble: Floats, predictions: Floats, innovation: Floats, vectors: Floats, eigenvalues: Floats
) -> tuple[Floats, float]:
    member_count = len(ensemble)
    weights = np.dot(vectors, np.dot(predictions, innovation))
    contractions = vectors.copy()
    squared_norm = expected_squared_norm = deviance = 0.0
    for k, eigenvalue in enumerate(eigenvalues):
        weights[k] /= 1 + eigenvalue
        squared_norm += weights[k] ** 2
        expected_squared_norm += eigenvalue / (1 + eigenvalue)
        deviance += math.log1p(eigenvalue)
        for i in range(member_count):
            contractions[k, i] *= 1 / math.sqrt(1 + eigenvalue) - 1
            contractions[k, i] += weights[k] / math.sqrt(member_count - 1)
    fitted_innovation = np.dot(np.dot(weights, vectors), predictions)
    for j in range(len(innovation)):
        deviance += (innovation[j] - fitted_innovation[j]) ** 2
    anomalies = _subtract_mean(ensemble)
    increments = np.dot(contractions.T, np.dot(vectors, anomalies))
    for i in range(member_count):
        for j in range(ensemble.shape[1]):
            ensemble[i, j] += increments[i, j]
    squared_norms = np.empty((2, 1))
    squared_norms[0, 0], squared_norms[1, 0] = squared_norm, expected_squared_norm
    return squared_norms, deviance + squared_norm


@compile_cached
def _subtract_mean(rows: Floats) -> Floats:
    mean = np.zeros(rows.shape[1])
    anomalies = rows.copy()
    for row in rows:
        for j in range(len(mean)):
            mean[j] += row[j]
    for row in anomalies:
        for j in range(len(mean)):
            row[j] -= mean[j] / len(rows)
    return anomalies


@compile_nonallocating
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@compile_nonallocating
def _apply_matrix_function(
    rows: Floats, vector: Floats, takes_root: bool, basis: Floats, work: Floats
) -> None:
    """Replace `vector` by (I + G)⁻¹ or (I + G)^-½ times it, where G = `rows`ᵀ `rows`."""
    member_count = len(vector)
    norm = math.sqrt(_dot(vector, vector))
    if norm == 0:
        return
    diagonal, off_diagonal, pivots, solution, coefficients = work[0], work[1], work[2], work[3], work[4]
    for i in range(member_count):
        basis[0, i] = vector[i] / norm
    size = 0
    residual = pivot = 1.0
    max_eigenvalue = 1.0
    coupling = 0.0
    while residual > _TOLERANCE and size < len(basis) - 1:
        current, following = basis[size], basis[size + 1]
        for i in range(member_count):
            following[i] = 0.0
        for j in range(len(rows)):
            projection = _dot(rows[j], current)
            for i in range(member_count):
                following[i] += projection * rows[j, i]
        diagonal[size] = 1 + _dot(following, current)
        # Two passes of Gram-Schmidt keep the basis orthogonal, so that the iteration ends at the rank of G.
        for k in range(size + 2 + size * (max_eigenvalue > 1e3)):
            previous = basis[(size - k) % (size + 1)]
            projection = _dot(previous, following)
            for i in range(member_count):
                following[i] -= projection * previous[i]
        pivot = diagonal[size] - coupling**2 / pivot
        previous_coupling, coupling = coupling, math.sqrt(_dot(following, following))
        max_eigenvalue = max(max_eigenvalue, diagonal[size] + coupling + previous_coupling)
        off_diagonal[size] = coupling
        residual *= coupling / pivot
        for i in range(member_count):
            following[i] /= coupling
        coefficients[size] = 0.0
        size += 1

    # T^-½ = (2/π) ∫ (T + t²)⁻¹ dt. With t = scale · tan θ, the midpoint rule in θ converges geometrically.
    scale = max_eigenvalue**0.25
    node_count = math.ceil(-math.log(_TOLERANCE) / 4 * scale) if takes_root else 1
    for node in range(node_count):
        tangent = math.tan(math.pi / 2 * (node + 0.5) / node_count)
        shift = (scale * tangent) ** 2 if takes_root else 0.0
        weight = scale * (1 + tangent**2) / node_count if takes_root else 1.0
        pivots[size - 1] = 1 / (diagonal[size - 1] + shift)
        for k in range(size - 2, -1, -1):
            pivots[k] = 1 / (diagonal[k] + shift - off_diagonal[k] ** 2 * pivots[k + 1])
        solution[0] = weight * norm * pivots[0]
        for k in range(1, size):
            solution[k] = -off_diagonal[k - 1] * solution[k - 1] * pivots[k]
        for k in range(size):
            coefficients[k] += solution[k]
    for i in range(member_count):
        vector[i] = 0.0
    for k in range(size):
        for i in range(member_count):
            vector[i] += coefficients[k] * basis[k, i]


@compile_cached
def _transform_locally(
    values: Floats,
    predictions: Floats,
    innovations: Floats,
    starts: Integers,
    indices: Integers,
    tapers: Floats,
) -> Floats:
    """Update `values` (time, variable, member) in place, and return |w|² for each row of `innovations`.

    A variable whose data are too precise is left unchanged, and has a negative |w|².
    """
    member_count = values.shape[2]
    max_row_count = 0
    for variable in range(len(starts) - 1):
        max_row_count = max(max_row_count, starts[variable + 1] - starts[variable])
    max_size = min(member_count, max_row_count + 1)
    row_buffer = np.empty((max_row_count, member_count))
    basis, work = np.empty((max_size + 1, member_count)), np.empty((5, max_size))
    weights = np.empty((2, member_count))
    squared_norms = np.full((2, values.shape[1]), -1.0)
    for variable in range(values.shape[1]):
        rows = row_buffer[: starts[variable + 1] - starts[variable]]
        weights.fill(0.0)
        trace = 0.0
        for j in range(len(rows)):
            index, taper = indices[starts[variable] + j], tapers[starts[variable] + j]
            root, first, second = (
                math.sqrt(taper),
                taper * innovations[0, index],
                taper * innovations[1, index],
            )
            for i in range(member_count):
                prediction = predictions[index, i]
                rows[j, i] = root * prediction
                weights[0, i] += first * prediction
                weights[1, i] += second * prediction
                trace += taper * prediction * prediction
        if trace >= _MAX_TRACE:
            continue
        for k in range(2):
            _apply_matrix_function(rows, weights[k], runtime_bool(False), basis, work)
            squared_norms[k, variable] = _dot(weights[k], weights[k])
        for time in range(len(values) if len(rows) else 0):
            x = values[time, variable]
            mean = 0.0
            for i in range(member_count):
                mean += x[i] / member_count
            for i in range(member_count):
                x[i] -= mean
            mean += _dot(x, weights[0]) / math.sqrt(member_count - 1)
            _apply_matrix_function(rows, x, runtime_bool(True), basis, work)
            for i in range(member_count):
                x[i] += mean
    return squared_norms


def apply_local_transform(
    ensemble: Floats,
    predictions: Floats,
    innovation: Floats,
    taper: sparse.csr_array,
    generator: np.random.Generator,
) -> Floats:
    """Update `ensemble` (member, time × variable) in place, with the weights `taper`.

    Return |w|² and its expected value, in a column for each variable.
    """
    member_count, observation_count = predictions.shape
    # The expected |w|² depends on the taper, so it is estimated from a simulated innovation.
    normals = generator.standard_normal(member_count + observation_count)
    innovations = np.array([innovation, normals[:member_count] @ predictions + normals[member_count:]])
    values = np.ascontiguousarray(ensemble.T).reshape(-1, taper.shape[0], member_count)
    columns = np.ascontiguousarray(predictions.T)
    squared_norms = _transform_locally(values, columns, innovations, taper.indptr, taper.indices, taper.data)
    for variable in np.flatnonzero(squared_norms[0] < 0):
        entries = slice(*taper.indptr[variable : variable + 2])
        indices, roots = taper.indices[entries], np.sqrt(taper.data[entries])
        local_ensemble = values[:, variable].T.copy()
        local_norms, _ = apply_global_transform(
            local_ensemble, np.ascontiguousarray(roots * predictions[:, indices]), roots * innovation[indices]
        )
        values[:, variable], squared_norms[:, variable] = local_ensemble.T, local_norms[:, 0]
    ensemble[:] = values.reshape(-1, member_count).T
    return squared_norms
