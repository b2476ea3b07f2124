"""Advances chains together, in short rounds, until they converge or the run's budget ends."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from smoothda.errors import NotConvergedError, SeparatedChainsError
from smoothda.execution.context import Execution
from smoothda.execution.monitor import BudgetExhaustedError
from smoothda.mcmc.chain import Chain
from smoothda.mcmc.checkpoint import ChainCheckpoints
from smoothda.mcmc.diagnostics import (
    Convergence,
    compute_diagnostics,
    compute_field_rhats,
    describe_field_convergence_failure,
)
from smoothda.mcmc.kernel import Kernel
from smoothda.mcmc.result_assembly import assemble_result, extract_posterior_draws, stack_chain_moments

_ROUND_SECONDS = 1.0  # short, so that an interrupt is handled promptly
_WORKER_ROUND_SECONDS = 10.0  # long, because workers are idle while a round's last chain finishes
_MAX_ROUND_GROWTH = 4  # times the completed iterations, while the cost estimate is imprecise
_DEFAULT_EXTENSION_FRACTION = 0.5
_SEPARATED_RHAT = 1.2  # such chains would need about a hundred times more draws


@dataclass
class ChainRunner:
    kernel: Kernel
    chains: list[Chain]
    settings: dict[str, Any]
    execution: Execution
    checkpoints: ChainCheckpoints | None
    checkpoint_seconds: float
    thread_count: int
    _expected_iteration_count: float = 1
    # The totals of this call's rounds.
    _step_count: int = 0
    _solve_count: int = 0
    _seconds: float = 0.0
    _checkpoint_time: float = field(default_factory=time.monotonic)

    @property
    def iteration_count(self) -> int:
        return min(chain.iteration_count for chain in self.chains)

    def estimate_fraction(self) -> float:
        return self.iteration_count / max(
            self._expected_iteration_count, self.chains[0].target_iteration_count
        )

    def _plan_round(self) -> int:
        """Return the number of iterations in the next round, which is 0 if the budget has ended."""
        monitor = self.execution.monitor
        if not self._step_count:
            return int(monitor.remaining_solves > 0 and monitor.remaining_seconds > 0)
        steps_per_second = self._step_count / max(self._seconds, 1e-9)
        affordable_count = min(
            monitor.remaining_seconds * steps_per_second,
            monitor.remaining_solves * self._step_count / max(self._solve_count, 1),
        )
        if affordable_count < 1:
            return 0
        round_seconds = _WORKER_ROUND_SECONDS if self.execution.pool else _ROUND_SECONDS
        # Half of the remainder, because iterations differ in cost.
        return math.ceil(
            min(
                affordable_count / 2,
                round_seconds * steps_per_second,
                _MAX_ROUND_GROWTH * (self.iteration_count + 1),
            )
        )

    def _write_checkpoints(self) -> None:
        if self.checkpoints:
            with self.execution.monitor.exempt_from_budget():
                self.checkpoints.write_chains(self.chains)
        self._checkpoint_time = time.monotonic()

    def _build_budget_error(self) -> BudgetExhaustedError:
        chain = self.chains[0]
        has_draws = self.iteration_count // chain.thin > chain.burn_in // chain.thin
        # A lost checkpoint leaves one chain behind the others.
        is_aligned = all(chain.iteration_count == self.iteration_count for chain in self.chains)
        result = (
            assemble_result(self.kernel, self.chains, self.settings) if has_draws and is_aligned else None
        )
        return BudgetExhaustedError(f"after {self.iteration_count} iterations of each chain", result)

    def run_to_iteration(self, target_iteration_count: int) -> None:
        """Advance every chain to `target_iteration_count`, writing checkpoints periodically."""
        monitor = self.execution.monitor
        for chain in self.chains:
            chain.extend(target_iteration_count)
        with ThreadPoolExecutor(self.thread_count) as pool:
            # With threads=1 and no workers, the model runs in the calling thread.
            is_threaded = self.thread_count > 1 and not self.execution.pool
            map_chains: Any = pool.map if is_threaded else self.execution.map_tasks
            while self.iteration_count < target_iteration_count:
                step_count = min(self._plan_round(), target_iteration_count - self.iteration_count)
                if not step_count:
                    self._write_checkpoints()
                    raise self._build_budget_error()
                initial_solve_count, start_time = monitor.solve_count, time.monotonic()
                end_iteration = self.iteration_count + step_count
                list(
                    map_chains(lambda chain, end=end_iteration: chain.advance(self.kernel, end), self.chains)
                )
                self._step_count += step_count
                self._solve_count += monitor.solve_count - initial_solve_count
                self._seconds += time.monotonic() - start_time
                monitor.refresh_progress()
                if (
                    self.iteration_count == target_iteration_count
                    or time.monotonic() - self._checkpoint_time >= self.checkpoint_seconds
                ):
                    self._write_checkpoints()

    def _describe_separation(self, failure: str, draw_count: int, max_rhat: float) -> str:
        """Return the reason why more iterations would not give the posterior, or ""."""
        if not failure and hasattr(self.kernel, "describe_missing_mass"):
            states = [
                state for chain in self.chains for state in chain.checked_states.fields_by_count.values()
            ]
            return self.kernel.describe_missing_mass(np.array(states))
        if (
            failure
            and draw_count >= getattr(self.kernel, "mixing_draw_count", math.inf)
            and max_rhat > _SEPARATED_RHAT
        ):
            return f"the chains stay apart after {draw_count} draws each, as if in separated modes: {failure}"
        return ""

    def run_until_converged(self, until: Convergence, iteration_limit: int) -> None:
        """Extend the chains until they meet `until`, or raise NotConvergedError at `iteration_limit`."""
        burn_in = self.chains[0].burn_in
        extension_fraction = getattr(self.kernel, "extension_fraction", _DEFAULT_EXTENSION_FRACTION)
        while True:
            table = compute_diagnostics(extract_posterior_draws(self.kernel, self.chains))
            field_rhats = compute_field_rhats(*stack_chain_moments(self.chains))
            failure = until.describe_failures(table) or describe_field_convergence_failure(until, field_rhats)
            draw_count = self.iteration_count - burn_in
            if separation := self._describe_separation(
                failure, draw_count, max([*table.rhat, field_rhats.max()])
            ):
                raise SeparatedChainsError(
                    separation, assemble_result(self.kernel, self.chains, self.settings)
                )
            if not failure:
                return
            if self.iteration_count >= iteration_limit or until.is_out_of_reach(table):
                raise NotConvergedError(
                    f"the chains did not converge in {self.iteration_count} iterations each: {failure}",
                    assemble_result(self.kernel, self.chains, self.settings),
                )
            min_ess = max(table[["ess_bulk", "ess_tail"]].min(axis=None), 1)
            self._expected_iteration_count = min(burn_in + draw_count * until.ess / min_ess, iteration_limit)
            self.run_to_iteration(
                min(self.iteration_count + int(extension_fraction * draw_count) + 1, iteration_limit)
            )
