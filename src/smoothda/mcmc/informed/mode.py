"""A posterior mode, with its linearisation, hyperparameter tables and mass."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
from scipy.special import logsumexp, softmax

from smoothda._utils.arrays import Floats
from smoothda.mcmc.informed.conditional import ConditionalGaussian
from smoothda.mcmc.informed.hyperparameter_scan import scan_hyperparameters
from smoothda.mcmc.informed.proposal_table import AffineFrame, ProposalTable, build_mode_tables
from smoothda.mcmc.informed.surrogate import LinearisedSurrogate
from smoothda.priors.hierarchy import Theta
from smoothda.variational.cost import CostFunction, Minimum
from smoothda.variational.directions import compute_informed_directions

_THETA_SAMPLE_SIZE = 48
#: A mode that should hold this many of the stored states, and holds none, has been lost.
_MIN_EXPECTED_STATE_COUNT = 40
_POINTS_PER_TERM = 3  # of the quadratic that corrects the approximate evidence


def _build_quadratic_features(offsets: Floats) -> Floats:
    """Return the monomials (..., term) of degree up to 2 in `offsets` (hyperparameter, ...)."""
    linear_terms = [np.ones_like(offsets[0]), *offsets]
    return np.stack([a * b for i, a in enumerate(linear_terms) for b in linear_terms[i:]], axis=-1)


class LinearisedMode:
    """The linearisation of the problem at `minimum`, and the posterior mass that it implies."""

    def __init__(self, cost: CostFunction, minimum: Minimum, max_rank: int) -> None:
        self.cost = cost
        self.minimum = minimum
        self.directions = compute_informed_directions(cost, minimum.white, max_rank)
        vectors, singular_values, residual, orthogonal_misfit, _ = self.directions
        self.surrogate = LinearisedSurrogate(
            cost, minimum.white, vectors, singular_values, residual, orthogonal_misfit
        )
        self._hierarchy = cost.problem.hierarchy
        self._is_prepared = False
        #: A table for each mode of the hyperparameters' posterior, in order of decreasing mass.
        self.tables: list[ProposalTable] = []
        if self._hierarchy.free_count:
            central_position = self._hierarchy.transform_to_position(self._hierarchy.compute_central_values())
            prior_frame = AffineFrame(central_position, np.diag(self._hierarchy.position_sd))
            find_starts = partial(
                scan_hyperparameters, self.surrogate, prior_frame, self._approximate_log_posterior
            )
            self.tables = build_mode_tables(prior_frame, self._approximate_log_posterior, find_starts)
            self.log_mass = float(logsumexp([table.log_mass for table in self.tables]))
        else:
            self.log_mass = self.surrogate.approximate_log_evidence(cost.theta, ()).item()

    @cached_property
    def jacobian_products(self) -> Floats:
        """The Jacobian applied to each informed direction: (direction, datum)."""
        return np.array(
            self.cost.problem.execution.map_tasks(self.directions.derivative.tangent, self.directions.vectors)
        )

    def _approximate_log_posterior(self, positions: Floats) -> Floats:
        with np.errstate(all="ignore"):
            theta, log_prior = self._hierarchy.transform_from_position(positions)
            return log_prior + self.surrogate.approximate_log_evidence(theta, positions.shape[1:])

    def _compute_theta(self, position: Floats) -> Theta:
        return self._hierarchy.transform_from_position(position)[0]

    def approximate_cost(self, whitened: Floats) -> float:
        """Return the Gauss-Newton approximation around this mode of the cost at z = `whitened`."""
        return (
            self.minimum.cost
            + 0.5 * self.directions.compute_posterior_norm(whitened - self.minimum.white) ** 2
        )

    def get_typical_theta(self) -> Theta:
        """Return the centre of the table with the largest mass, or the fixed hyperparameters."""
        return self._compute_theta(self.tables[0].frame.centre) if self.tables else self._hierarchy.theta_spec

    def prepare_proposal(self) -> None:
        """Specialise the surrogate and refine the tables. This is expensive, so use it on retained modes."""
        if self._is_prepared:
            return
        self._is_prepared = True
        sampled_thetas = [
            self._compute_theta(position)
            for table in self.tables
            for position in table.draw_latin_hypercube(_THETA_SAMPLE_SIZE).T
        ]
        self.surrogate.specialise_to_thetas(sampled_thetas or [self._hierarchy.theta_spec])
        if self.tables:
            self.tables = [self._build_corrected_table(table) for table in self.tables]
            self.log_mass = float(logsumexp([table.log_mass for table in self.tables]))

    def _compute_log_evidence_error(self, theta: Theta) -> float:
        variances = self.surrogate.prior.compute_variances(theta)
        conditional = ConditionalGaussian(self.surrogate, variances[None], np.array([theta.noise]))
        exact_log_evidence = conditional.log_evidence + self.surrogate.compute_omitted_log_evidence(theta)
        return (exact_log_evidence - self.surrogate.approximate_log_evidence(theta, ())).item()

    def _build_corrected_table(self, table: ProposalTable) -> ProposalTable:
        """Return a fine table of the approximate log posterior plus a quadratic fitted to its errors."""
        if not self._hierarchy.free_shape_count and not np.any(self.cost.prior.fixed_variances):
            # A is diagonal, so the approximation is exact.
            return ProposalTable(table.frame, self._approximate_log_posterior, use_fine_grid=True)
        term_count = (table.dimension + 1) * (table.dimension + 2) // 2
        positions = table.draw_latin_hypercube(_POINTS_PER_TERM * term_count)
        errors = np.nan_to_num(
            [self._compute_log_evidence_error(self._compute_theta(position)) for position in positions.T]
        )
        regression_coefficients = np.linalg.lstsq(
            _build_quadratic_features(table.frame.transform_to_offsets(positions)), errors
        )[0]

        def compute_corrected_log_posterior(positions: Floats) -> Floats:
            correction = (
                _build_quadratic_features(table.frame.transform_to_offsets(positions))
                @ regression_coefficients
            )
            return self._approximate_log_posterior(positions) + np.clip(
                correction, min(errors) - 1, max(errors) + 1
            )

        return ProposalTable(
            ProposalTable(table.frame, compute_corrected_log_posterior).fit_frame(),
            compute_corrected_log_posterior,
            use_fine_grid=True,
        )


def describe_unvisited_modes(modes: Sequence[LinearisedMode], states: Floats) -> str:
    """Return a message if none of the flat `states` belongs to a mode with a large mass, and otherwise ""."""
    if not modes[0].cost.prior.is_invertible:
        return ""
    cost = modes[0].cost
    fractions = softmax([mode.log_mass for mode in modes])
    unvisited_indices = set(np.flatnonzero(fractions * len(states) >= _MIN_EXPECTED_STATE_COUNT))
    for state in states:
        if not unvisited_indices:
            break
        whitened = cost.prior.whiten_state(state, cost.sd)
        unvisited_indices.discard(np.argmin([mode.approximate_cost(whitened) for mode in modes]))
    if not unvisited_indices:
        return ""
    return (
        f"the chains never visited {len(unvisited_indices)} of the {len(modes)} modes that the "
        f"search found, whose estimated mass is {fractions[list(unvisited_indices)].sum():.0%}"
    )
