"""Reference Navier-Stokes solvers. Each integrator is a function that takes `step_count` first-order steps.

jax-cfd and fluidsim dealias by the 2/3 rule, so they need a grid of 3n/2 points to resolve the same modes.
"""

import subprocess
from collections.abc import Callable
from pathlib import Path

import timing  # noqa: F401

# isort: split
import jax
import jax.numpy as jnp
import numpy as np
from jax_cfd.base import grids
from jax_cfd.spectral import equations
from problems import DT, VISCOSITY


def compute_grid_size(n: int) -> int:
    """Return the smallest even integer that is at least 3n/2."""
    return 2 * -(-3 * n // 4)


def build_jax_cfd_step(size: int, viscosity: float, dt: float) -> Callable[[jax.Array], jax.Array]:
    grid = grids.Grid((size, size), domain=((0, 2 * np.pi),) * 2)
    equation = equations.NavierStokes2D(viscosity, grid, smooth=True)
    return lambda vorticity: equation.implicit_solve(vorticity + dt * equation.explicit_terms(vorticity), dt)


def build_jax_cfd_integrator(n: int, step_count: int) -> Callable[[], object]:
    size = compute_grid_size(n)
    step = build_jax_cfd_step(size, VISCOSITY, DT)
    integrate_flow = jax.jit(
        lambda vorticity: jax.lax.fori_loop(0, step_count, lambda _, vorticity: step(vorticity), vorticity)
    )
    initial_spectrum = jnp.fft.rfft2(np.random.default_rng(0).normal(size=(size, size)))
    return lambda: integrate_flow(initial_spectrum).block_until_ready()


def measure_fluidsim_seconds(n: int, step_count: int) -> float:
    """Return the duration of `step_count` steps. fluidsim runs on Python 3.14, as it has no newer wheels."""
    directory = Path(__file__).parent
    command = [directory.parent / ".venv-python3.14/bin/python", directory / "fluidsim_step.py"]
    arguments = map(str, (compute_grid_size(n), step_count, VISCOSITY, DT))
    return float(subprocess.run([*command, *arguments], check=True, stdout=subprocess.PIPE).stdout)


def build_numpy_integrator(n: int, step_count: int) -> Callable[[], object]:
    """Return the paper's scheme in NumPy: the velocity form, with complex FFTs on a 2n grid."""
    k = np.array(np.meshgrid(*2 * [np.fft.fftfreq(2 * n, 1 / (2 * n))], indexing="ij"))
    k_squared = np.maximum((k**2).sum(axis=0), 1)
    is_retained = np.abs(k).max(axis=0) < n / 2
    decay = np.exp(-VISCOSITY * k_squared * DT)
    gain = is_retained * (1 - decay) / (VISCOSITY * k_squared)
    initial_spectrum = is_retained * np.fft.fft2(np.random.default_rng(0).normal(size=k.shape)) / k_squared

    def integrate_flow() -> None:
        spectrum = initial_spectrum
        for _ in range(step_count):
            v, d1, d2 = (np.fft.ifft2(factor * spectrum).real for factor in (1, 1j * k[0], 1j * k[1]))
            advection = np.fft.fft2(v[0] * d1 + v[1] * d2)
            spectrum = decay * spectrum - gain * (advection - k * (k * advection).sum(axis=0) / k_squared)

    return integrate_flow
