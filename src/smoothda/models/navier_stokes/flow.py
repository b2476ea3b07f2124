"""Two-dimensional Navier-Stokes flow on the torus [0, 2π]², by a spectral Galerkin method.

    dv/dt + ηAv + B(v, v) = f,    v = Σ u_k k⊥ exp(ik·x) / (2π|k|),    u_-k = -conj(u_k)

over the modes with max(|k1|, |k2|) < n/2: equation 3 and section 4.1 of Simandoux, Kantas and Crisan.
They pad to a 2n grid. Any grid of 3n/2 points or more gives the same alias-free result.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from smoothda._utils.arrays import (
    GIB,
    Complexes,
    Floats,
    Integers,
    check_memory,
    validate_finite_array,
    validate_integer,
    validate_non_negative,
    validate_positive,
)
from smoothda.forward import BlowUpError, Linearisation
from smoothda.models.navier_stokes import galerkin
from smoothda.models.navier_stokes.points import precompute_point_phases

MAX_MESH_SIZE = 2048
MAX_PATH_BYTES = 4 * GIB
_MAX_STEP_COUNT = 2**53  # larger integers are not exactly representable in float64
_STEP_TOLERANCE = 1e-6

_NO_STATES = np.empty((0, 0))
_NO_PATH = np.empty((0, 0, 0))


def _list_half_plane_wavenumbers(n: int) -> Integers:
    """Return the wavenumbers of the paper's Z²↑ on the mesh, sorted by the shell max(|k1|, |k2|)."""
    k1, k2 = np.mgrid[1 - n // 2 : n // 2, 1 - n // 2 : n // 2].reshape(2, -1)
    is_upper = (k1 + k2 > 0) | ((k1 + k2 == 0) & (k1 > 0))
    modes = np.column_stack([k1, k2])[is_upper]
    shells = np.abs(modes).max(axis=1)
    return modes[np.argsort(shells, kind="stable")]


def _build_forcing(wavenumbers: Integers, forcing: tuple[int, int] | None) -> Floats:
    """Return the force ∇⊥cos(q·x), with q = `forcing`, in the layout of a state."""
    imaginary = np.zeros(len(wavenumbers))
    if forcing is not None:
        q = validate_finite_array("forcing", forcing, (2,))
        if (q % 1).any() or not q.any():
            raise ValueError(f"forcing must be a non-zero wavenumber of two integers, got {forcing}")
        is_forced = (wavenumbers == q).all(axis=1) | (wavenumbers == -q).all(axis=1)
        if not is_forced.any():
            min_mesh_size = 2 * int(np.abs(q).max()) + 2
            raise ValueError(
                f"forcing = {forcing} is not resolved by the mesh: use n ≥ {min_mesh_size}, or forcing=None"
            )
        imaginary[is_forced] = np.pi * np.hypot(*q)
    return np.concatenate([np.zeros_like(imaginary), imaginary])


class NavierStokes:
    """The flow on an n × n mesh.

    A state holds Re u_k and then Im u_k for the rows of `wavenumbers`. A coarser mesh's modes come first.

    Parameters
    ----------
    n : int
        The mesh size, an even number.
    viscosity : float
        The viscosity η.
    dt : float
        The time step.
    scheme : {"euler", "etdrk4"}
        Exponential Euler, which is the paper's, or a fourth-order scheme for forecasts.
    forcing : (int, int) or None
        The wavenumber q of the force ∇⊥cos(q·x), which the mesh must resolve. None disables forcing.
    strength : float
        The multiplier of that force.

    Attributes
    ----------
    dimension : int
        The length of a state, (n - 1)² - 1.
    wavenumbers : array, shape (dimension / 2, 2)
        Each mode's k.
    eigenvalues : array, shape (dimension,)
        |k|², the Stokes operator's eigenvalue, for each coordinate of the state.
    """

    def __init__(
        self,
        n: int,
        viscosity: float,
        dt: float,
        scheme: str = "euler",
        forcing: tuple[int, int] | None = (5, 5),
        strength: float = 1.0,
    ) -> None:
        self.n = validate_integer("n", n, minimum=4)
        if n % 2 or n > MAX_MESH_SIZE:
            raise ValueError(f"n must be even and at most {MAX_MESH_SIZE}, got {n}")
        self.viscosity = validate_non_negative("viscosity", viscosity)
        self.dt = validate_positive("dt", dt)
        self.scheme = scheme
        self.wavenumbers = _list_half_plane_wavenumbers(n)
        self.eigenvalues: Floats = np.tile((self.wavenumbers**2).sum(axis=1), 2).astype(float)
        self.dimension = len(self.eigenvalues)
        force = validate_non_negative("strength", strength) * _build_forcing(self.wavenumbers, forcing)
        self._solver = galerkin.build_solver(self.wavenumbers, self.viscosity, self.dt, scheme, force)

    def observe(self, times: ArrayLike, points: ArrayLike) -> PointVelocities:
        """Return the forward model of an inverse problem for the initial state.

        Parameters
        ----------
        times : array, shape (times,)
            Increasing multiples of `dt`.
        points : array, shape (points, 2)
            The sensor coordinates.

        Returns
        -------
        PointVelocities
            A function from a state to the velocity (times, points, 2), with its tangent and adjoint.
        """
        return PointVelocities(self, times, points)

    def velocity(self, state: ArrayLike, times: ArrayLike, points: ArrayLike) -> Floats:
        """Return the velocity at `times` and `points` of the flow with initial state `state`.

        Parameters
        ----------
        state : array, shape (dimension,)
            The state at time 0.
        times : array, shape (times,)
            Increasing multiples of `dt`.
        points : array, shape (points, 2)
            The coordinates at which the velocity is evaluated.

        Returns
        -------
        array, shape (times, points, 2)
        """
        return self.observe(times, points)(validate_finite_array("state", state, (self.dimension,)))

    def evolve(self, state: ArrayLike, times: ArrayLike) -> Floats:
        """Return the states at `times` of the flow with initial state `state`.

        Parameters
        ----------
        state : array, shape (dimension,)
            The state at time 0.
        times : array, shape (times,)
            Increasing multiples of `dt`.

        Returns
        -------
        array, shape (times, dimension)
        """
        forward_model = self.observe(times, np.empty((0, 2)))
        states = np.empty((len(forward_model.steps), self.dimension))
        forward_model.solve(validate_finite_array("state", state, (self.dimension,)), states)
        return states

    def vorticity(self, states: ArrayLike, size: int | None = None) -> Floats:
        """Return the vorticity of `states` on a uniform grid.

        Parameters
        ----------
        states : array, shape (..., dimension)
            One state or an array of states.
        size : int, optional
            The grid is x = 2π(i, j)/size. It defaults to n.

        Returns
        -------
        array, shape (..., size, size)
        """
        return self._synthesise_grid_field(1j * np.hypot(*self.wavenumbers.T), states, size)

    def grid_velocity(self, states: ArrayLike, size: int | None = None) -> Floats:
        """Return the velocity of `states` on a uniform grid.

        Parameters
        ----------
        states : array, shape (..., dimension)
            One state or an array of states.
        size : int, optional
            The grid is x = 2π(i, j)/size. It defaults to n.

        Returns
        -------
        array, shape (..., size, size, 2)
        """
        k1, k2 = self.wavenumbers.T / np.hypot(*self.wavenumbers.T)
        return np.stack(
            [self._synthesise_grid_field(-k2, states, size), self._synthesise_grid_field(k1, states, size)],
            axis=-1,
        )

    def _synthesise_grid_field(self, symbol: Complexes, states: ArrayLike, size: int | None) -> Floats:
        """Return the real grid field whose modes in the upper half plane are symbol · u_k / 2π."""
        size = self.n if size is None else validate_integer("size", size, minimum=self.n - 1)
        state_array = validate_finite_array("state", states, (*np.shape(states)[:-1], self.dimension))
        real, imaginary = np.split(state_array, 2, axis=-1)
        k1, k2 = self.wavenumbers.T
        spectrum = np.zeros((*real.shape[:-1], size, size), dtype=complex)
        spectrum[..., k1, k2] = symbol * (real + 1j * imaginary)
        return np.fft.ifft2(spectrum, norm="forward").real / np.pi


def _convert_to_step_counts(times: ArrayLike, dt: float) -> Integers:
    fractional_steps = validate_finite_array("times", times, (None,)) / dt
    if (
        not len(fractional_steps)
        or fractional_steps[0] < 0
        or (np.diff(fractional_steps) < 0).any()
        or fractional_steps[-1] > _MAX_STEP_COUNT
    ):
        raise ValueError(f"times must be non-empty, increasing and in [0, 2⁵³ dt], got {times!r}")
    step_counts = np.rint(fractional_steps).astype(np.int64)
    if np.abs(fractional_steps - step_counts).max() > _STEP_TOLERANCE:
        raise ValueError(f"times must be multiples of dt = {dt}, got {times!r}")
    return step_counts


class PointVelocities:
    """The forward model from the initial state to the velocity (times, points, 2), with its derivatives."""

    def __init__(self, flow: NavierStokes, times: ArrayLike, points: ArrayLike) -> None:
        self.flow = flow
        self.steps = _convert_to_step_counts(times, flow.dt)
        self._solver = flow._solver
        self._point_phases = precompute_point_phases(
            self._solver.band, validate_finite_array("points", points, (None, 2))
        )

    def solve(
        self, state: Floats, states: Floats = _NO_STATES, path: Floats = _NO_PATH, is_tangent: bool = False
    ) -> Floats:
        """Return the velocity, or raise BlowUpError. See `galerkin.integrate_forward` for the arguments."""
        state = np.ascontiguousarray(state, dtype=float)
        if state.shape != (self.flow.dimension,):
            raise ValueError(f"state must have shape ({self.flow.dimension},), got {state.shape}")
        velocity, failed_step = galerkin.integrate_forward(
            self._solver, self._point_phases, self.steps, state, states, path, is_tangent
        )
        if failed_step:
            raise BlowUpError(
                f"the {self.flow.scheme} scheme with dt = {self.flow.dt} blew up before "
                f"t = {failed_step * self.flow.dt:.6g}: use a smaller dt or a higher-order scheme"
            )
        return velocity

    def __call__(self, state: Floats) -> Floats:
        return self.solve(state)

    def linearise(self, state: Floats) -> Linearisation:
        """Return the velocity, and the exact tangent and adjoint along the trajectory from `state`."""
        stage_count = int(self.steps[-1]) * len(self._solver.decay)
        shape = (stage_count, *self._solver.factors.shape[1:])
        check_memory(
            "the adjoint's stored path",
            math.prod(shape),
            MAX_PATH_BYTES,
            f"reduce the last of times, which is {self.steps[-1]} steps",
        )
        path = np.empty(shape)
        prediction = self.solve(state, path=path)

        def apply_tangent(perturbation: Floats) -> Floats:
            return self.solve(perturbation, path=path, is_tangent=True)

        def apply_adjoint(velocity: Floats) -> Floats:
            velocity = validate_finite_array("velocity", velocity, prediction.shape)
            return galerkin.integrate_adjoint(self._solver, self._point_phases, self.steps, path, velocity)

        return Linearisation(prediction, apply_tangent, apply_adjoint)
