"""Difficult problems with exactly known posteriors. `benchmarks/modes.py` runs all of them over many seeds.

Each has one or two coordinates that are observed through a nonlinear map, integrated by quadrature, and
optionally many that are observed through a matrix, with a closed form. If α is free, it couples the two.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from smoothda.observations import Observations
from smoothda.priors import PowerLawPrior, Uniform
from smoothda.problem import InverseProblem

ALPHA_GRID = np.linspace(0.5, 2.5, 41)[:-1] + 0.025


@dataclass(frozen=True)
class KnownPosterior:
    nonlinear_map: object  # maps the nonlinear coordinates to a list of predictions
    data: tuple
    error_sd: float
    prior_sd: tuple = (1.0,)  # of the nonlinear coordinates, at α = 1
    linear_dimension: int = 0  # the linear coordinates have the eigenvalues 1, 4, 9, ...
    linear_data_count: int = 0
    linear_error_sd: float = 0.05
    free_alpha: bool = False
    is_nonlinear_last: bool = False  # whether the nonlinear coordinates follow the linear ones
    has_adjoint: bool = False
    quadrature_radius: float = 6.0  # in prior sd

    @property
    def nonlinear_indices(self):
        return np.arange(len(self.prior_sd)) + (self.linear_dimension if self.is_nonlinear_last else 0)

    def build_linear_part(self):
        """Return the prior eigenvalues, the observation matrix and the data of the linear coordinates."""
        generator = np.random.default_rng(self.linear_dimension)
        k = np.arange(1, self.linear_dimension + 1)
        matrix = generator.normal(size=(self.linear_data_count, self.linear_dimension))
        truth = generator.normal(size=self.linear_dimension) / k**1.3
        return (
            k**2.0,
            matrix,
            matrix @ truth + self.linear_error_sd * generator.normal(size=self.linear_data_count),
        )

    def build_problem(self):
        eigenvalues, matrix, linear_data = self.build_linear_part()
        nonlinear_indices = self.nonlinear_indices
        linear_indices = np.delete(
            np.arange(len(nonlinear_indices) + self.linear_dimension), nonlinear_indices
        )
        linear_indices = (
            slice(linear_indices[0], linear_indices[-1] + 1) if self.linear_dimension else slice(0)
        )

        def forward(state):
            return np.concatenate(
                [self.nonlinear_map(*state[nonlinear_indices]), matrix @ state[linear_indices]]
            )

        def linearise(state):
            jacobian = np.zeros((len(self.data) + self.linear_data_count, len(state)))
            for index, unit_vector in zip(nonlinear_indices, np.eye(len(nonlinear_indices)), strict=True):
                jacobian[: len(self.data), index] = (
                    np.imag(self.nonlinear_map(*state[nonlinear_indices] + 1e-30j * unit_vector)) * 1e30
                )
            jacobian[len(self.data) :, linear_indices] = matrix
            return forward(state), jacobian.dot, jacobian.T.dot

        if self.has_adjoint:
            forward.linearise = linearise
        variances = [self.error_sd**2] * len(self.data) + [self.linear_error_sd**2] * self.linear_data_count
        eigenvalues = np.insert(eigenvalues, nonlinear_indices[0], np.array(self.prior_sd) ** -2.0)
        prior = PowerLawPrior(eigenvalues, Uniform(0.5, 2.5) if self.free_alpha else 1.0, 1.0)
        return InverseProblem(forward, Observations([*self.data, *linear_data], variances), prior)

    def compute_exact_cdfs(self):
        """Return the posterior CDF of each checked quantity, keyed by its name or its coordinate index."""
        alphas = ALPHA_GRID if self.free_alpha else np.array([1.0])
        point_count = 2_000_001 if len(self.prior_sd) == 1 else 3001
        max_prior_sds = [max(sd**alphas) for sd in self.prior_sd]
        axes = [self.quadrature_radius * sd * np.linspace(-1, 1, point_count) for sd in max_prior_sds]
        predictions = self.nonlinear_map(*np.meshgrid(*axes, indexing="ij", sparse=True))
        misfit = sum((x - y) ** 2 for x, y in zip(predictions, self.data, strict=True)) / self.error_sd**2
        likelihood = np.exp(-0.5 * (misfit - misfit.min())) * np.ones([point_count] * len(axes))

        eigenvalues, matrix, linear_data = self.build_linear_part()
        log_weights, marginals, linear_moments = [], [], []
        for alpha in alphas:
            prior_densities = [
                stats.norm.pdf(x, 0, sd**alpha) for x, sd in zip(axes, self.prior_sd, strict=True)
            ]
            masses = [prior_densities[0] * likelihood]
            if len(axes) == 2:
                masses = [
                    prior_densities[0] * (likelihood @ prior_densities[1]),
                    prior_densities[1] * (prior_densities[0] @ likelihood),
                ]
            log_weights.append(np.log(masses[0].sum()))
            marginals.append([np.cumsum(mass) / mass.sum() for mass in masses])
            if self.linear_data_count:
                cross_covariance = matrix * eigenvalues**-alpha
                data_covariance = cross_covariance @ matrix.T + self.linear_error_sd**2 * np.eye(
                    self.linear_data_count
                )
                solutions = np.linalg.solve(data_covariance, np.c_[linear_data, cross_covariance[:, 0]])
                log_weights[-1] -= 0.5 * (
                    linear_data @ solutions[:, 0] + np.linalg.slogdet(data_covariance)[1]
                )
                linear_moments.append(
                    [
                        cross_covariance[:, 0] @ solutions[:, 0],
                        np.sqrt(1 - cross_covariance[:, 0] @ solutions[:, 1]),
                    ]
                )
        weights = special.softmax(log_weights)

        cdfs = {}
        for i, (index, x) in enumerate(zip(self.nonlinear_indices, axes, strict=True)):
            cdf_values = sum(
                weight * marginal[i] for weight, marginal in zip(weights, marginals, strict=True)
            )
            cdfs[int(index)] = lambda values, x=x, cdf_values=cdf_values: np.interp(
                values, x + (x[1] - x[0]) / 2, cdf_values
            )
        if self.linear_data_count:
            means, sds = np.transpose(linear_moments)
            cdfs[0 if self.is_nonlinear_last else len(axes)] = lambda x: (
                special.ndtr((x[:, None] - means) / sds) @ weights
            )
        if self.free_alpha:
            cdfs["alpha"] = lambda x: np.interp(
                x, np.r_[0.5, ALPHA_GRID + 0.025], np.r_[0, np.cumsum(weights)]
            )
        return cdfs


def list_distribution_mismatches(result, cdfs):
    """Return a message for each quantity whose draws have a large KS distance or leave a gap in its CDF."""
    mismatches = []
    for key, cdf in cdfs.items():
        name = key if isinstance(key, str) else f"u{key}"
        is_recorded = name in result["posterior"]
        draws = result["posterior"][name] if is_recorded else result["field"]["states"][..., key]
        cdf_values = np.sort(cdf(draws.to_numpy().ravel()))
        ks_distance = stats.kstest(cdf_values, "uniform").statistic
        max_gap = np.diff(cdf_values, prepend=0, append=1).max()
        # With 400 effective draws, exact draws exceed either limit in about 0.1% of runs.
        if ks_distance > (0.1 if is_recorded else 0.13) or max_gap > (0.03 if is_recorded else 0.045):
            mismatches.append(f"{name}: distance {ks_distance:.3f}, gap {max_gap:.3f}")
    return mismatches


def observe_square(u):
    return [u**2]


def observe_squared_radius(u, v):
    return [u**2 + v**2]


def observe_parabola_offset(u, v):
    return [v - u**2]


def observe_cubic(u):
    return [u**3 - 3 * u]


def compute_narrow_bump(u):
    return np.exp(-((u / 0.02) ** 2))


KNOWN_POSTERIORS = {
    "two signs, vague prior": KnownPosterior(observe_square, (4,), 0.01, (10,), quadrature_radius=0.3),
    "two close signs": KnownPosterior(observe_square, (0.01,), 0.001),
    "two signs that merge": KnownPosterior(observe_square, (0.02,), 0.01),
    "two distant signs": KnownPosterior(observe_square, (25,), 0.01),
    "three roots": KnownPosterior(observe_cubic, (1,), 0.01),
    "unequal signs": KnownPosterior(lambda u: [u**2, u], (4, 0.2), 0.6),
    "a light mode": KnownPosterior(lambda u: [(u - 0.6) ** 2], (4,), 0.001),
    "a wide and a narrow mode": KnownPosterior(
        lambda u: [(u + 1) * (u - 1) * np.exp(1.2 * u)], (0,), 0.02, quadrature_radius=4
    ),
    "a needle": KnownPosterior(lambda u: [compute_narrow_bump(u - 2.2)], (0.7,), 0.05),
    "two distant needles": KnownPosterior(
        lambda u: [compute_narrow_bump(u - 2.2) + compute_narrow_bump(u + 2.3)], (1,), 0.05
    ),
    "a needle beside a broad mode": KnownPosterior(
        lambda u: [u / 3.3 + 0.85 * compute_narrow_bump(10 * (u - 0.5))], (1,), 0.05
    ),
    "a needle, 100 unknowns": KnownPosterior(
        lambda u: [compute_narrow_bump(u - 2.2)], (0.7,), 0.05, linear_dimension=100, linear_data_count=3
    ),
    "a fold": KnownPosterior(observe_square, (-0.05,), 0.01),
    "a plateau": KnownPosterior(lambda u: [np.tanh(u)], (0.97,), 0.01, (10,)),
    "a kink": KnownPosterior(lambda u: [np.abs(u - 0.3)], (0.0,), 0.02),
    "a staircase": KnownPosterior(lambda u: [np.floor(2 * np.abs(u))], (2,), 0.1),
    "sine": KnownPosterior(lambda u: [np.sin(u)], (0.9,), 0.001, (2,)),
    "fast sine": KnownPosterior(lambda u: [np.sin(5 * u)], (0.5,), 0.02),
    "very fast sine": KnownPosterior(lambda u: [np.sin(60 * u)], (0.5,), 0.02),
    "two sines": KnownPosterior(lambda u, v: [np.sin(3 * u), np.cos(2 * v)], (0.3, -0.2), 0.05, (1, 1)),
    "ring": KnownPosterior(observe_squared_radius, (4,), 0.02, (1, 1), quadrature_radius=2.3),
    "ring, uneven prior": KnownPosterior(observe_squared_radius, (4,), 0.02, (1.3, 1), quadrature_radius=2.3),
    "banana": KnownPosterior(observe_parabola_offset, (-1,), 0.02, (1, 1), quadrature_radius=4.5),
    "hyperbola": KnownPosterior(lambda u, v: [u * v], (1,), 0.03, (1, 1), quadrature_radius=5),
    "small noise, 50 unknowns": KnownPosterior(
        lambda u: [u], (0.3,), 0.01, linear_dimension=50, linear_data_count=30, linear_error_sd=1e-6
    ),
    "two signs, 100 unknowns": KnownPosterior(
        observe_square, (1,), 0.01, linear_dimension=100, linear_data_count=40
    ),
    "three roots, 1000 unknowns": KnownPosterior(
        observe_cubic, (1,), 0.01, linear_dimension=999, linear_data_count=20
    ),
    "three roots, adjoint": KnownPosterior(
        observe_cubic, (1,), 0.01, linear_dimension=999, linear_data_count=60, has_adjoint=True
    ),
    "unrecorded signs, 300 unknowns": KnownPosterior(
        observe_square, (0.002,), 1e-4, (0.05,), 300, 10, is_nonlinear_last=True
    ),
    "ring, 1000 unknowns": KnownPosterior(
        observe_squared_radius, (4,), 0.05, (1, 1), linear_dimension=998, quadrature_radius=2.3
    ),
    "banana, 200 unknowns": KnownPosterior(
        observe_parabola_offset,
        (-1,),
        0.05,
        (1, 1),
        linear_dimension=198,
        linear_data_count=2,
        quadrature_radius=4.5,
    ),
    "two signs, α free": KnownPosterior(observe_square, (0.25,), 0.005, (0.5,), 60, 15, free_alpha=True),
    "sine, α free": KnownPosterior(lambda u: [np.sin(6 * u)], (0.5,), 0.02, (0.7,), 400, 25, free_alpha=True),
    "ring, α free": KnownPosterior(
        observe_squared_radius,
        (1,),
        0.03,
        (0.8, 0.6),
        linear_dimension=20,
        free_alpha=True,
        quadrature_radius=1.6,
    ),
}
