"""The chain driver: runs any kernel, with thinning, a progress bar, checkpoints and a stopping rule."""

from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from smoothda._utils.arrays import FLOAT_BYTES, GIB, MIB, check_memory, validate_integer
from smoothda._utils.conventions import Seed, resolve_seed
from smoothda._utils.names import validate_stored_names
from smoothda._utils.threads import limit_blas_threads
from smoothda.mcmc.chain import Chain, count_trace_columns
from smoothda.mcmc.checkpoint import ChainCheckpoints
from smoothda.mcmc.diagnostics import Convergence
from smoothda.mcmc.kernel import Kernel
from smoothda.mcmc.result_assembly import TRACE_DIMENSIONS, assemble_result
from smoothda.mcmc.run_resources import open_execution
from smoothda.mcmc.runner import ChainRunner

MAX_TRACE_BYTES = 256 * MIB
MAX_STATES_BYTES = 2 * GIB


@dataclass(frozen=True)
class ChainLengths:
    """The arguments of `sample` that set the run's length and storage. Field names are stored as settings."""

    iterations: int
    chains: int
    burn_in: int
    thin: int
    keep: int

    def compute_iteration_limit(self, kernel: Kernel) -> int:
        """Return the largest iteration count whose traces fit in `MAX_TRACE_BYTES`."""
        return MAX_TRACE_BYTES // (FLOAT_BYTES * self.chains * count_trace_columns(kernel)) * self.thin

    def validate_limits(self, kernel: Kernel) -> None:
        """Raise if a length is invalid, or the traces or stored states would exceed their memory limits."""
        for name in ("iterations", "chains", "thin"):
            validate_integer(name, getattr(self, name))
        for name in ("burn_in", "keep"):
            validate_integer(name, getattr(self, name), minimum=0)
        if self.iterations // self.thin <= self.burn_in // self.thin:
            raise ValueError(
                f"iterations={self.iterations} leaves no draw after burn_in={self.burn_in} "
                f"with thin={self.thin}"
            )
        if self.iterations > self.compute_iteration_limit(kernel):
            min_thin = self.iterations * self.thin // self.compute_iteration_limit(kernel) + 1
            raise ValueError(
                f"the traces for iterations={self.iterations}, chains={self.chains} and thin={self.thin} "
                f"would exceed {MAX_TRACE_BYTES // MIB} MiB: set thin to at least {min_thin}"
            )
        float_count = 2 * self.keep * self.chains * getattr(kernel, "field_size", 0)
        check_memory(
            f"the stored states for keep={self.keep} and chains={self.chains}",
            float_count,
            MAX_STATES_BYTES,
            "reduce keep",
        )


@limit_blas_threads
def sample(
    kernel: Kernel,
    iterations: int,
    *,
    chains: int = 4,
    burn_in: int | None = None,
    thin: int = 1,
    keep: int = 100,
    until: Convergence | None = None,
    checkpoints: str | Path | None = None,
    checkpoint_seconds: float = 30.0,
    seed: Seed = 0,
    threads: int = 1,
    progress: bool | None = None,
    workers: int | Executor = 1,
    max_seconds: float | None = None,
    max_solves: int | None = None,
) -> xr.DataTree:
    """Run Markov chains.

    Parameters
    ----------
    kernel : Kernel
        The Markov kernel, such as `PCN(problem)`.
    iterations : int
        The number of iterations of each chain, burn-in included.
    chains : int
        The number of chains.
    burn_in : int, optional
        The number of initial iterations, which tune the step sizes. By default a tenth of `iterations`.
    thin : int
        Every `thin`-th iteration is recorded.
    keep : int
        Each chain stores between `keep` and `2 * keep` evenly spaced full states.
    until : Convergence, optional
        The chains are repeatedly extended by 50% until this stopping rule is met.
    checkpoints : str or Path, optional
        The checkpoint directory. A repeated run resumes from it, with bitwise identical results. It also
        resumes with a different `until`.
    checkpoint_seconds : float
        The interval between checkpoints.
    seed : int, numpy.random.Generator or None
        None draws a new seed. The result records the integer seed that reproduces the run.
    threads : int
        The number of chains that run concurrently, which is faster if the model releases the GIL. It does
        not affect the result.
    progress : bool, optional
        Whether to show a progress bar. By default it is shown only on a terminal.
    workers : int or concurrent.futures.Executor
        The number of processes that solve the forward model, or an executor such as Dask's or MPI's. Each
        worker has its own copy of the model. It does not affect the result.
    max_seconds, max_solves : float and int, optional
        The budget of this call, set-up included. If `checkpoints` is given, the same call resumes the run
        with a new budget.

    Returns
    -------
    xarray.DataTree
        The groups `posterior` and `sample_stats` (chain, draw), the same for the warm-up, and `field`. For
        an inverse problem and `keep` > 0, also ArviZ's `observed_data`, `log_likelihood`,
        `posterior_predictive` and `prior`.

    Raises
    ------
    NotConvergedError
        If `until` is not met within its iteration limit, or the budget ends. Its `result` is the partial
        result tree. Before the chains have a draw, that tree has only the group `modes`.
    """
    if burn_in is None:
        burn_in = validate_integer("iterations", iterations) // 10
    lengths = ChainLengths(iterations, chains, burn_in, thin, keep)
    lengths.validate_limits(kernel)
    validate_stored_names("kernel.quantities", kernel.quantities, TRACE_DIMENSIONS)
    threads = validate_integer("threads", threads)
    seed = resolve_seed(seed)
    settings: dict[str, Any] = {name: int(value) for name, value in asdict(lengths).items()}
    settings |= {"seed": seed, **kernel.settings}

    with open_execution(
        getattr(kernel, "problem", None), workers, max_seconds, max_solves, checkpoints
    ) as execution:
        if hasattr(kernel, "prepare"):
            kernel.prepare()
        with execution.suspend_set_up():
            with execution.monitor.exempt_from_budget():
                if threads > 1 and hasattr(kernel, "check_thread_safety"):
                    kernel.check_thread_safety(threads)
                files = None
                if checkpoints is not None:
                    files = ChainCheckpoints(Path(checkpoints), kernel, settings, chains)
            # `until` is excluded from the fingerprint, so that chains resume with a different stopping rule.
            settings["until"] = None if until is None else asdict(until)
            reference_state_count = files.reference_state_count if files else 0
            markov_chains = [
                chain or Chain(kernel, seed, chain_index, burn_in, thin, keep, reference_state_count)
                for chain_index, chain in enumerate(files.restored_chains if files else [None] * chains)
            ]
            runner = ChainRunner(
                kernel, markov_chains, settings, execution, files, checkpoint_seconds, threads
            )
            with execution.monitor.show_phase(
                f"Sampling with {kernel.settings['sampler']}", progress, runner.estimate_fraction
            ):
                runner.run_to_iteration(
                    max(iterations, *(chain.target_iteration_count for chain in markov_chains))
                )
                if until is not None:
                    runner.run_until_converged(
                        until, min(until.max_iterations, lengths.compute_iteration_limit(kernel))
                    )
            return assemble_result(kernel, markov_chains, settings, is_complete=True)
