"""The state-space model interface of the filters. Particles are the rows of an array.

A time-varying model or error covariance is given as a function of the cycle index. Cycle 0 propagates the
initial state to the time of the first observations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from smoothda._utils.arrays import (
    Floats,
    compute_square_root,
    validate_finite_array,
    validate_integer,
)
from smoothda._utils.labels import (
    AxisLabels,
    align_covariance,
    align_to_labels,
    get_axis_labels,
)
from smoothda._utils.normals import draw_standard_normals


class StateSpaceModel(Protocol):
    def initial(self, generator: np.random.Generator, count: int, /) -> Floats:
        """Draw `count` states at one step before the first observations."""

    def propagate(self, generator: np.random.Generator, particles: Floats, /) -> Floats:
        """Draw the next state of each particle."""

    def observe(self, particles: Floats, /) -> Floats:
        """Return the predicted observations, of shape (particles, observations)."""


@dataclass(frozen=True)
class StateSpace:
    """A state-space model for the filters, defined by functions.

    Parameters
    ----------
    initial : callable
        Maps (generator, count) to draws (count, state) of the state one step before the first observations.
    propagate : callable
        Maps (generator, particles) to draws (particles, state) of the next state.
    observe : callable
        Maps particles to their predicted observations (particles, observations).
    drift : callable, optional
        Maps particles to the mean of their next state, to which a step adds N(0, Q).
    cross_covariance : callable, optional
        Returns HQ (observations, state), where `observe` is x ↦ Hx. The optimal proposal requires this and
        `drift`.
    process_covariance : callable, optional
        Returns Q (state, state), or its diagonal. The implicit proposal requires this and `drift`.
    """

    initial: Callable[[np.random.Generator, int], Floats]
    propagate: Callable[[np.random.Generator, Floats], Floats]
    observe: Callable[[Floats], Floats]
    drift: Callable[[Floats], Floats] | None = None
    cross_covariance: Callable[[], Floats] | None = None
    process_covariance: Callable[[], Floats] | None = None


#: A model, or a function of the cycle index that returns one.
ModelOrFactory = StateSpaceModel | StateSpace | Callable[[int], StateSpaceModel | StateSpace]


def resolve_model(model: Any, cycle: int) -> Any:
    """Return the validated model of `cycle`, calling `model` if it is a factory."""
    cycle_model = model(cycle) if callable(model) and not hasattr(model, "propagate") else model
    if not all(hasattr(cycle_model, name) for name in ("initial", "propagate", "observe")):
        raise TypeError(
            "model must have initial, propagate and observe, or be a function of the cycle index that "
            f"returns such an object, got {type(cycle_model).__name__}"
        )
    return cycle_model


def evaluate_at_cycle(value: Any, cycle: int) -> Any:
    """Return `value(cycle)` if `value` is callable, and otherwise `value`."""
    return value(cycle) if callable(value) else value


class LinearGaussian:
    """The model x' = Mx + N(0, Q), observed as Hx. It implements all the functions of `StateSpace`.

    Parameters
    ----------
    transition, innovation : array, shape (state, state)
        The transition matrix M and the process noise covariance Q.
    observation : array, shape (observations, state)
        The observation operator H.
    mean : array, shape (state,)
        The mean of the initial state, one step before the first observations.
    covariance : array, shape (state, state)
        The covariance of the initial state.
    """

    def __init__(
        self,
        transition: ArrayLike,
        innovation: ArrayLike,
        observation: ArrayLike,
        mean: ArrayLike,
        covariance: ArrayLike,
    ) -> None:
        self.mean = validate_finite_array("mean", mean, (None,))
        dimension = len(self.mean)
        self.state_axes = state_axes = get_axis_labels(mean)
        self.transition, self.innovation, self.covariance = (
            validate_finite_array(name, align_covariance(name, matrix, state_axes), (dimension, dimension))
            for name, matrix in {
                "transition": transition,
                "innovation": innovation,
                "covariance": covariance,
            }.items()
        )
        axes = get_axis_labels(observation)
        self.observation_axes = axes and axes[:1]
        if state_axes and axes:
            observation = align_to_labels(
                "observation", observation, [axes[0], AxisLabels(axes[-1].name, state_axes[0].labels)]
            )
        self.observation = validate_finite_array("observation", observation, (None, dimension))
        self._initial_square_root = compute_square_root("covariance", self.covariance)
        self._process_noise_square_root = compute_square_root("innovation", self.innovation)

    def _draw_noise(self, generator: np.random.Generator, count: int, square_root: Floats) -> Floats:
        return draw_standard_normals(generator, count * len(square_root)).reshape(count, -1) @ square_root.T

    def initial(self, generator: np.random.Generator, count: int) -> Floats:
        return self.mean + self._draw_noise(generator, count, self._initial_square_root)

    def drift(self, particles: Floats) -> Floats:
        return particles @ self.transition.T

    def propagate(self, generator: np.random.Generator, particles: Floats) -> Floats:
        return self.drift(particles) + self._draw_noise(
            generator, len(particles), self._process_noise_square_root
        )

    def observe(self, particles: Floats) -> Floats:
        return particles @ self.observation.T

    def cross_covariance(self) -> Floats:
        return self.observation @ self.innovation

    def process_covariance(self) -> Floats:
        return self.innovation


def simulate(model: ModelOrFactory, cycles: int, generator: np.random.Generator) -> Floats:
    """Draw one trajectory of a state-space model.

    Parameters
    ----------
    model : StateSpace, or a function of the cycle index that returns one
        Any object with the same functions is accepted.
    cycles : int
        The number of time steps.
    generator : numpy.random.Generator
        The random number generator.

    Returns
    -------
    array, shape (cycles, state)
        The state at each observation time.
    """
    trajectory = [np.asarray(resolve_model(model, 0).initial(generator, 1))]
    for cycle in range(validate_integer("cycles", cycles)):
        trajectory.append(np.array(resolve_model(model, cycle).propagate(generator, trajectory[-1].copy())))
    return np.concatenate(trajectory[1:])
