"""The dense Kalman filter and two-filter smoother, for small linear models."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from smoothda._utils.arrays import Floats, decompose_covariance
from smoothda.covariances import build_restricted_covariance
from smoothda.filters.series import align_series
from smoothda.filters.state_space import LinearGaussian, evaluate_at_cycle, resolve_model

LinearModelOrFactory = LinearGaussian | Callable[[int], LinearGaussian]


class _Update(NamedTuple):
    mean: Floats
    covariance: Floats
    whitened_data: Floats  # the rows of the whitened H, each followed by its whitened observation


def _iterate_updates(model: LinearModelOrFactory, data: Any, noise: Any) -> Iterator[_Update]:
    mean = resolve_model(model, 0).mean
    covariance = resolve_model(model, 0).covariance
    is_one_cycle = not isinstance(data, list | tuple) and np.ndim(data) < 2
    data_by_cycle, noise = align_series(
        model, [data if np.ndim(data) else [data]] if is_one_cycle else data, noise
    )
    for cycle, y in enumerate(data_by_cycle):
        cycle_model = resolve_model(model, cycle)
        if len(y) != len(cycle_model.observation):
            raise ValueError(
                f"data must have one value per row of model.observation ({len(cycle_model.observation)}), "
                f"got {len(y)} at cycle {cycle}"
            )
        mean = cycle_model.transition @ mean
        covariance = cycle_model.transition @ covariance @ cycle_model.transition.T + cycle_model.innovation
        present = ~np.isnan(y)
        whitened_data = np.empty((0, len(mean) + 1))
        if present.any():
            whiten = build_restricted_covariance(evaluate_at_cycle(noise, cycle), present).whiten
            operator, values = whiten(cycle_model.observation[present].T).T, whiten(y[present])
            gain = np.linalg.solve(
                operator @ covariance @ operator.T + np.eye(len(operator)), operator @ covariance
            ).T
            mean = mean + gain @ (values - operator @ mean)
            # The Joseph form stays positive semi-definite if the data are far more precise than the forecast.
            joseph_factor = np.eye(len(mean)) - gain @ operator
            covariance = joseph_factor @ covariance @ joseph_factor.T + gain @ gain.T
            whitened_data = np.column_stack([operator, values])
        yield _Update(mean, covariance, whitened_data)


def kalman_filter(model: LinearModelOrFactory, data: ArrayLike, noise: Any) -> tuple[Floats, Floats]:
    """Return the mean and covariance of the state at each cycle, given the data up to that cycle.

    Parameters
    ----------
    model : LinearGaussian, or a function of the cycle index that returns one
        The dynamics and the observation operator.
    data : array, shape (cycles, observations), or a list of vectors
        The observations, with NaN for missing values.
    noise : float, array or Covariance, or a function of the cycle index that returns one
        The error covariance of one cycle's observations.

    Returns
    -------
    means : array, shape (cycles, state)
    covariances : array, shape (cycles, state, state)
    """
    updates = list(_iterate_updates(model, data, noise))
    return np.array([update.mean for update in updates]), np.array([update.covariance for update in updates])


def _triangularise_with_prior(rows: Floats, dimension: int) -> Floats:
    """Return the QR factor R of least-squares `rows` and a N(0, I) prior on the first `dimension` columns."""
    return np.linalg.qr(np.vstack([rows, np.eye(dimension, rows.shape[1])]), mode="r")


def kalman_smoother(model: LinearModelOrFactory, data: ArrayLike, noise: Any) -> tuple[Floats, Floats]:
    """Return the mean and covariance of the initial state and of each cycle's state, given all the data.

    Parameters
    ----------
    model, data, noise
        As for `kalman_filter`.

    Returns
    -------
    means : array, shape (1 + cycles, state)
    covariances : array, shape (1 + cycles, state, state)
    """
    updates = list(_iterate_updates(model, data, noise))
    initial_model = resolve_model(model, 0)
    means = np.array([initial_model.mean, *(update.mean for update in updates)])
    covariances = np.array([initial_model.covariance, *(update.covariance for update in updates)])
    dimension = means.shape[1]
    # The rows (A, b) give the later data's log-likelihood -½|Ax - b|². Unlike the Rauch-Tung-Striebel
    # recursion, this inverts no forecast covariance, which is nearly singular for dissipative dynamics.
    later_data = np.empty((0, dimension + 1))
    for cycle in reversed(range(len(updates))):
        cycle_model = resolve_model(model, cycle)
        later_data = np.vstack([later_data, updates[cycle].whitened_data])
        operator, values = later_data[:, :-1], later_data[:, -1]
        # Triangularising with the process noise's coordinates first integrates them out.
        noise_root, _ = decompose_covariance(cycle_model.innovation)
        columns = operator @ noise_root, operator @ cycle_model.transition, values
        later_data = _triangularise_with_prior(np.column_stack(columns), dimension)[dimension:, dimension:]
        later_data = later_data[:dimension]

        operator, values = later_data[:, :-1], later_data[:, -1]
        root, _ = decompose_covariance(covariances[cycle])
        columns_with_residual = np.column_stack([operator @ root, values - operator @ means[cycle]])
        triangle = _triangularise_with_prior(columns_with_residual, dimension)[:dimension]
        root = solve_triangular(triangle[:, :-1], root.T, trans="T").T
        means[cycle] += root @ triangle[:, -1]
        covariances[cycle] = root @ root.T
    return means, covariances
