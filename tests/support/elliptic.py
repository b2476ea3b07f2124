"""Elliptic forward models for the samplers' tests and benchmarks. They need only NumPy and SciPy."""

import numpy as np
from scipy import linalg, sparse


class RodModel:
    """-(exp(u) p')' = 1 on (0, 1), with p = 0 at both ends. It maps u to p at the ends of `sensor_cells`."""

    def __init__(self, cell_count, sensor_cells):
        self._centres = (np.arange(cell_count) + 0.5) / cell_count
        self._sensor_cells = sensor_cells

    def _integrate_to_sensors(self, values):
        return np.cumsum(values)[self._sensor_cells] / len(values)

    def __call__(self, log_conductivity):
        return self.linearise(log_conductivity)[0]

    def linearise(self, log_conductivity):
        resistance = np.exp(-log_conductivity)
        weights = resistance / resistance.sum()
        # The flux vanishes at the resistance's centroid.
        slope = resistance * (weights @ self._centres - self._centres)

        def apply_adjoint(cotangent):
            cell_cotangent = np.zeros(len(slope))
            cell_cotangent[self._sensor_cells] = cotangent / len(slope)
            cell_cotangent = np.cumsum(cell_cotangent[::-1])[::-1]
            return slope * (cell_cotangent @ weights - cell_cotangent)

        return self._integrate_to_sensors(slope), apply_adjoint


class DiffusionSystem:
    """K(c) p = load, where K = Dᵀ diag(c) D is banded, and D is the sparse matrix `gradient`."""

    def __init__(self, gradient, conductance_map):
        """`conductance_map` is the sparse matrix from the coefficients to c."""
        self.gradient = gradient = sparse.csr_array(gradient)
        self.conductance_map = sparse.csr_array(conductance_map)
        node_count = gradient.shape[1]
        pattern = sparse.tril(abs(gradient).T @ abs(gradient)).tocoo()
        self._band_shape = (pattern.row - pattern.col).max() + 1, node_count
        self._band_indices = pattern.row - pattern.col, pattern.col
        columns = gradient.T.tocsr()
        self._entry_map = (columns[pattern.row] * columns[pattern.col]) @ self.conductance_map

    def factorise(self, coefficients):
        """Return the function load ↦ K⁻¹ load."""
        band = np.zeros(self._band_shape, order="F")
        band[self._band_indices] = self._entry_map @ coefficients
        factor = linalg.cholesky_banded(band, lower=True, overwrite_ab=True)
        return lambda load: linalg.cho_solve_banded((factor, True), load, check_finite=False)


def _build_difference_matrix(node_count):
    """Return the differences across the node_count + 1 intervals, with zeros beyond both ends."""
    return sparse.eye_array(node_count + 1, node_count) - sparse.eye_array(node_count + 1, node_count, k=-1)


class PlateModel:
    """-div(exp(u) grad p) = 1 on the unit square with p = 0 on its boundary. It has no derivatives."""

    def __init__(self, side, sensor_stride):
        difference, identity = _build_difference_matrix(side), sparse.eye_array(side)
        gradient = sparse.vstack([sparse.kron(difference, identity), sparse.kron(identity, difference)])
        self._face_mean = sparse.diags_array(1 / abs(gradient).sum(axis=1)) @ abs(gradient).tocsr()
        self._system = DiffusionSystem(gradient, sparse.eye_array(gradient.shape[0]))
        self._load = np.full(side**2, (side + 1.0) ** -2)
        self._sensors = (slice(sensor_stride // 2, None, sensor_stride),) * 2

    def __call__(self, log_conductivity):
        solve_system = self._system.factorise(np.exp(self._face_mean @ log_conductivity.ravel()))
        return solve_system(self._load).reshape(log_conductivity.shape)[self._sensors].ravel()


class PoissonBenchmarkModel:
    """The model of Aristoff and Bangerth (SIAM Review 65(4), 2023), from ln θ to 169 point values.

    -div(θ grad p) = 10, with θ constant on 8 × 8 blocks and bilinear elements on a 32 × 32 mesh.
    """

    def __init__(self):
        difference = _build_difference_matrix(31)
        # Two Gauss points in each direction integrate the stiffness exactly.
        interpolations = [(abs(difference) + sign * difference / 3**0.5) / 2 for sign in (-1, 1)]
        parts = [
            sparse.kron(*pair)
            for values in interpolations
            for pair in ((difference, values), (values, difference))
        ]
        block_of_interval = sparse.kron(sparse.eye_array(8), np.ones((4, 1)))
        block_of_element = sparse.kron(block_of_interval, block_of_interval)
        self._system = DiffusionSystem(sparse.vstack(parts), sparse.vstack([block_of_element / 2] * 4))
        self._transposes = self._system.conductance_map.T.tocsr(), self._system.gradient.T.tocsr()
        self._load = np.full(31**2, 10 / 32**2)
        self._hat_values = np.clip(
            1 - abs(np.subtract.outer(np.arange(1, 14) * 32 / 14, np.arange(1, 32))), 0, 1
        )

    def _observe(self, solution):
        """The solution's axes are (y, x), and the measurements' are (x, y)."""
        return (self._hat_values @ solution.reshape(31, 31).T @ self._hat_values.T).ravel()

    def __call__(self, log_theta):
        return self._observe(self._system.factorise(np.exp(log_theta))(self._load))

    def linearise(self, log_theta):
        system, theta = self._system, np.exp(log_theta)
        solve_system = system.factorise(theta)
        solution = solve_system(self._load)
        slopes = system.gradient @ solution

        def apply_tangent(perturbation):
            fluxes = slopes * (system.conductance_map @ (theta * perturbation))
            return -self._observe(solve_system(self._transposes[1] @ fluxes))

        def apply_adjoint(cotangent):
            load = (self._hat_values.T @ cotangent.reshape(13, 13).T @ self._hat_values).ravel()
            return -theta * (self._transposes[0] @ (slopes * (system.gradient @ solve_system(load))))

        return self._observe(solution), apply_tangent, apply_adjoint
