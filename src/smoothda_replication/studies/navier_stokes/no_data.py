"""The control without observations: the distribution of α that Algorithm 2 produces from the prior alone.

A valid kernel leaves the hyperprior invariant. A single chain needs about 1e7 iterations to show that, so
many independent chains start from draws of the hyperprior and advance together. A state update redraws the
state from its prior. The hyperparameters then depend on the state only through its sum of squares in each
shell of |k|², which is a scaled χ² variable.
"""

import numpy as np
import xarray as xr

from smoothda._utils.arrays import Floats
from smoothda.priors import InverseGamma, Uniform
from smoothda_replication.pipeline.jobs.context import RunContext, stack_datasets
from smoothda_replication.pipeline.jobs.experiments import ResultGroups
from smoothda_replication.studies.navier_stokes.case import NavierStokesCase
from smoothda_replication.studies.navier_stokes.printed_kernels import KERNEL_VARIANTS, KernelVariant
from smoothda_replication.studies.navier_stokes.settings import NavierStokesSettings

_VARIANT_NAMES = ("corrected", "printed")
_SNAPSHOT_COUNT = 20


class NoDataChains:
    """Independent Metropolis-within-Gibbs chains without observations, vectorised over the chains.

    Parameters
    ----------
    case : NavierStokesCase
        The mesh and the hyperpriors.
    variant : KernelVariant
        The misprints to apply.
    chain_count : int
        The number of chains, which start from stratified draws of the hyperpriors.
    generator : numpy.random.Generator
        The source of all random draws.

    Attributes
    ----------
    alpha, beta2 : ndarray, shape (chain,)
        The current hyperparameters.
    quadratic_terms : ndarray, shape (chain, shell)
        Each shell's term of vAᵅv, at the chain's current α.
    """

    def __init__(
        self, case: NavierStokesCase, variant: KernelVariant, chain_count: int, generator: np.random.Generator
    ) -> None:
        self._settings = case.settings
        self._variant = variant
        self._generator = generator
        self._dimension = variant.dimension_formula(case.solver.n)
        eigenvalues, self._shell_sizes = np.unique(case.solver.eigenvalues, return_counts=True)
        self._log_eigenvalues = np.log(eigenvalues)
        quantile_levels = (np.arange(chain_count) + 0.5) / chain_count
        self.alpha: Floats = Uniform(*case.settings.alpha_range).quantile(quantile_levels)
        self.beta2: Floats = InverseGamma(*case.settings.beta2_prior).quantile(
            generator.permutation(quantile_levels)
        )
        self.update_state()

    def update_state(self) -> None:
        """Redraw `quadratic_terms` from the prior, given the hyperparameters."""
        shape = (len(self.alpha), len(self._shell_sizes))
        self.quadratic_terms = self.beta2[:, None] * self._generator.chisquare(self._shell_sizes, shape)

    def update_beta2(self) -> None:
        """Draw β² from the variant's inverse gamma conditional."""
        shape, scale = self._settings.beta2_prior
        quadratic_form = self._variant.mode_fraction * self.quadratic_terms.sum(axis=1)
        self.beta2 = (scale + quadratic_form / 2) / self._generator.standard_gamma(
            shape + self._dimension / 2, len(quadratic_form)
        )

    def update_alpha(self) -> None:
        """Apply one Metropolis update to α, with the variant's proposal."""
        proposed_alpha = self._variant.propose_alpha(
            self.alpha, self._generator.random(len(self.alpha)), self._settings
        )
        alpha_change = proposed_alpha - self.alpha
        proposed_terms = self.quadratic_terms * np.exp(np.outer(alpha_change, self._log_eigenvalues))
        quadratic_change = (proposed_terms - self.quadratic_terms).sum(axis=1) / self.beta2
        log_ratio = (
            self._variant.mode_fraction
            * (alpha_change * (self._shell_sizes @ self._log_eigenvalues) - quadratic_change)
            / 2
        )
        min_alpha, max_alpha = self._settings.alpha_range
        is_in_range = (min_alpha <= proposed_alpha) & (proposed_alpha <= max_alpha)
        is_accepted = is_in_range & (np.log(self._generator.random(len(alpha_change))) < log_ratio)
        self.alpha = np.where(is_accepted, proposed_alpha, self.alpha)
        self.quadratic_terms[is_accepted] = proposed_terms[is_accepted]


def _record_snapshots(
    run: RunContext[NavierStokesSettings], variant_name: str, chain_count: int, iteration_count: int
) -> xr.Dataset:
    """Run the chains by random scan, and return α at evenly spaced iterations and the final β²."""
    generator = run.create_generator("no data", variant_name)
    chains = NoDataChains(
        NavierStokesCase(run, "chaotic"), KERNEL_VARIANTS[variant_name], chain_count, generator
    )
    updates = [chains.update_state, chains.update_beta2, chains.update_alpha]
    snapshot_interval = iteration_count // _SNAPSHOT_COUNT
    alpha_snapshots = [chains.alpha]
    for _ in range(_SNAPSHOT_COUNT):
        for update_index in generator.integers(len(updates), size=snapshot_interval):
            updates[update_index]()
        alpha_snapshots.append(chains.alpha)
    variables = {"alpha": (("iteration", "chain"), alpha_snapshots), "beta2": ("chain", chains.beta2)}
    return xr.Dataset(variables, {"iteration": snapshot_interval * np.arange(len(alpha_snapshots))}).astype(
        np.float32
    )


def run_no_data_control(
    run: RunContext[NavierStokesSettings], chain_count: int, iteration_count: int
) -> ResultGroups:
    """Return snapshots of `chain_count` chains without data, for the corrected and the printed kernel."""
    datasets = [
        _record_snapshots(run, variant_name, chain_count, iteration_count) for variant_name in _VARIANT_NAMES
    ]
    return {"chains": stack_datasets(datasets, "kernel", _VARIANT_NAMES)}
