"""Opens and closes a run's workers, budget and solve log."""

import hashlib
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import xarray as xr
lazy import loky

from smoothda._utils.arrays import validate_integer
from smoothda._utils.threads import require_thread_safety
from smoothda.errors import NotConvergedError
from smoothda.execution.context import Execution
from smoothda.execution.monitor import BudgetExhaustedError, RunMonitor
from smoothda.execution.solve_log import SolveLog
from smoothda.execution.workers import RemoteModel
from smoothda.problem import InverseProblem
from smoothda.results import get_version_attributes

_TASKS_PER_WORKER = 4  # in flight, so that no worker waits for the calling process
_EXECUTOR_TASK_COUNT = 128  # in flight on an executor, whose size is unknown
_TEST_PERTURBATION = 0.1  # of a prior draw


def _draw_test_state(problem: InverseProblem, seed: int) -> np.ndarray:
    theta = problem.hierarchy.compute_central_values()
    return problem.prior.draw_flat_state(np.random.default_rng(seed), theta, _TEST_PERTURBATION)


def _start_workers(problem: InverseProblem, workers: int | Executor, stack: ExitStack) -> None:
    execution = problem.execution
    executor, task_count = workers, _EXECUTOR_TASK_COUNT
    if not isinstance(executor, Executor):
        task_count = _TASKS_PER_WORKER * executor
        # Unlike the standard pool, loky does not run the user's script again in each worker.
        executor = loky.ProcessPoolExecutor(executor)
        stack.callback(executor.shutdown, kill_workers=True)
    execution.remote_model = RemoteModel(
        problem.flat_model, problem.observations.compute_misfit_cotangent, executor
    )
    execution.pool = ThreadPoolExecutor(task_count)
    stack.enter_context(execution.pool)
    # Models that start a program may share a file.
    states = [_draw_test_state(problem, seed) for seed in range(2)]
    execution.map_tasks(problem.compute_residual, states)
    require_thread_safety(problem.compute_residual, states, "workers")


def _open_solve_log(problem: InverseProblem, directory: Path) -> SolveLog:
    # Rounded, so that rounding errors of the model rarely change the file's name.
    prediction = problem.compute_outputs(_draw_test_state(problem, 0))
    description = [problem.prior.shape, problem.observations.values.shape, f"{np.abs(prediction).sum():.3e}"]
    digest = hashlib.sha256(repr(description).encode() + problem.observations.values.tobytes())
    return SolveLog(directory / f"{digest.hexdigest()[:20]}.solves", problem.compute_outputs)


@contextmanager
def open_execution(
    problem: InverseProblem | None,
    workers: int | Executor,
    max_seconds: float | None,
    max_solves: int | None,
    checkpoints: str | Path | None,
) -> Iterator[Execution]:
    """Yield the execution of a run, and raise NotConvergedError if its budget ends.

    A run inside another, such as each `sample` of `posterior`, shares the outer one's execution.
    """
    if problem is not None and problem.execution.is_open:
        yield problem.execution
        return
    monitor = RunMonitor(max_seconds, max_solves)
    has_workers = isinstance(workers, Executor) or validate_integer("workers", workers) > 1
    if problem is None and (has_workers or max_solves is not None):
        raise ValueError(
            f"workers={workers!r} and max_solves={max_solves} need a kernel for an InverseProblem: "
            "use threads and max_seconds"
        )
    execution = Execution(is_open=True)
    is_log_obsolete = False
    with ExitStack() as stack:
        if problem is not None:
            stack.callback(setattr, problem, "execution", problem.execution)
            problem.execution = execution
            if has_workers:
                _start_workers(problem, workers, stack)
            if checkpoints is not None:
                execution.log = log = _open_solve_log(problem, Path(checkpoints))
                stack.callback(lambda: log.close(delete=is_log_obsolete))
        stack.callback(execution.cancel_tasks)
        execution.monitor = monitor
        try:
            yield execution
        except BudgetExhaustedError as error:
            hint = "Repeat the call to resume" if checkpoints else "A run with checkpoints can be resumed"
            result = (
                (execution.build_partial_result or xr.DataTree)() if error.result is None else error.result
            )
            result.attrs = get_version_attributes() | result.attrs
            raise NotConvergedError(
                f"the budget {monitor.describe_budget()} ended {error}. {hint}", result
            ) from None
        except TypeError, ValueError:
            # The user will correct the model, and its logged solves would repeat the error.
            is_log_obsolete = True
            raise
        is_log_obsolete = True
