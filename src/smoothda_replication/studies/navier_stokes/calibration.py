"""Simulation-based calibration of the informed sampler.

If the sampler is exact, a draw from the hierarchical prior has a uniform rank among draws from the posterior
of its data.
"""

import math

import xarray as xr

from smoothda.mcmc import Informed, sample
from smoothda.observations import Observations
from smoothda.problem import InverseProblem
from smoothda_replication.pipeline.jobs.context import RunContext
from smoothda_replication.pipeline.jobs.experiments import ResultGroups
from smoothda_replication.studies.navier_stokes.case import PLOTTED_COEFFICIENT, NavierStokesCase
from smoothda_replication.studies.navier_stokes.settings import NavierStokesSettings

RANK_COUNT = 20
_MAX_MESH_SIZE = 16
_THINNING_INTERVAL = 10
_BURN_IN_LENGTH = 30


def _compute_ranks(case: NavierStokesCase, truth_index: int) -> dict[str, int]:
    """Draw a truth and its data, and return each true quantity's rank among its posterior draws."""
    prior = case.build_prior("estimated")
    generator = case.run.create_generator("calibration", truth_index)
    alpha, beta2 = prior.hyperparameters(*generator.random(2))
    truth = prior.given(alpha, beta2).draw(generator)
    observed_values = generator.normal(case.forward_model(truth), math.sqrt(case.noise_variance))
    problem = InverseProblem(case.forward_model, Observations(observed_values, case.noise_variance), prior)

    tracked_indices = {name: case.get_tracked_indices()[name] for name in ("re_u_1_0", PLOTTED_COEFFICIENT)}
    seed = case.run.derive_seed("calibration chains", truth_index)
    kernel = Informed(problem, starts=2, seed=seed, track=tracked_indices)
    iteration_count = _BURN_IN_LENGTH + _THINNING_INTERVAL * (RANK_COUNT - 1)
    result = sample(
        kernel,
        iteration_count,
        chains=1,
        burn_in=_BURN_IN_LENGTH,
        thin=_THINNING_INTERVAL,
        keep=0,
        seed=seed,
        progress=False,
    )

    true_values = {"alpha": alpha, "beta2": beta2, "log_likelihood": problem.log_likelihood(truth)}
    true_values |= {name: truth[index] for name, index in tracked_indices.items()}
    return {name: int((result["posterior"][name] < value).sum()) for name, value in true_values.items()}


def compute_calibration_ranks(
    run: RunContext[NavierStokesSettings], truth_indices: list[int]
) -> ResultGroups:
    """Return the calibration ranks of the truths in `truth_indices`, in the chaotic regime."""
    case = NavierStokesCase(run, "chaotic", n=min(_MAX_MESH_SIZE, run.settings.n))
    rows = [_compute_ranks(case, truth_index) for truth_index in truth_indices]
    ranks = {name: ("truth", [row[name] for row in rows]) for name in rows[0]}
    return {"ranks": xr.Dataset(ranks, {"truth": truth_indices})}
