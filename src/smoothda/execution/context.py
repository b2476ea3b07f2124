"""The resources through which a problem calls its model during one run."""

import contextvars
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from smoothda._utils.arrays import Floats
from smoothda.execution.monitor import RunMonitor
from smoothda.execution.solve_log import SolveLog
from smoothda.execution.workers import RemoteModel

#: Not an attribute, so that a problem can be pickled.
COUNTER_LOCK = threading.Lock()
_RECENT_SOLVE_COUNT = 8
_is_in_task = contextvars.ContextVar("is_in_task", default=False)


@dataclass
class Execution:
    """By default the solves are serial, in this process, and have no budget."""

    monitor: RunMonitor = field(default_factory=RunMonitor)
    remote_model: RemoteModel | None = None
    #: Its threads wait for `remote_model`, so they need no core of their own.
    pool: ThreadPoolExecutor | None = None
    log: SolveLog | None = None
    #: Returns the result of a run whose budget ends before its chains have a draw.
    build_partial_result: Callable[[], Any] | None = None
    is_open: bool = False  # whether a run uses it
    #: For each thread, while chains run. They let a result have predictions without further solves.
    recent_solves: defaultdict[int, deque[tuple[Floats, Floats]]] | None = None
    _is_cancelled: bool = False
    _pending_tasks: list[Future] = field(default_factory=list)
    #: Solves, including those that `log` replays. Unlike `monitor`, it is the same in a resumed run.
    request_count: int = 0

    def record_solve(self) -> None:
        if self._is_cancelled:
            raise CancelledError
        self.monitor.record_solve()

    def request_solve(self, kind: str, inputs: list[Floats], compute: Callable[[], Floats]) -> Floats:
        """Return `compute()`, which is the solve `kind` at `inputs`, or its logged output."""
        with COUNTER_LOCK:
            self.request_count += 1
        return compute() if self.log is None else self.log.replay_or_compute(kind, inputs, compute)

    def remember_outputs(self, state: Floats, outputs: Floats) -> None:
        if self.recent_solves is not None:
            self.recent_solves[threading.get_ident()].append((state, outputs))

    def recall_outputs(self, state: Floats) -> Floats | None:
        """Return the outputs at `state`, if one of this thread's last solves was there."""
        solves = reversed(self.recent_solves[threading.get_ident()]) if self.recent_solves is not None else ()
        return next(
            (outputs for other, outputs in solves if other is state or np.array_equal(other, state)), None
        )

    def map_tasks[Item, Output](
        self, function: Callable[[Item], Output], items: Iterable[Item]
    ) -> list[Output]:
        """Return `function` of each item, concurrently if there are workers. Tasks must be independent."""
        if self.pool is None or _is_in_task.get():
            return [function(item) for item in items]
        # The context carries NumPy's error state too.
        context = contextvars.copy_context()
        context.run(_is_in_task.set, True)
        self._pending_tasks = [self.pool.submit(context.copy().run, function, item) for item in items]
        outputs = [task.result() for task in self._pending_tasks]
        self._pending_tasks = []
        return outputs

    def cancel_tasks(self) -> None:
        """Stop the tasks that an exception left running, and wait for the solves that they have started."""
        self._is_cancelled = True
        wait(task for task in self._pending_tasks if not task.cancel())

    @contextmanager
    def suspend_set_up(self) -> Iterator[None]:
        """Neither log solves nor interrupt them at the budget. Chains have checkpoints for that."""
        previous_settings = self.log, self.monitor.is_strict
        self.log, self.monitor.is_strict = None, False
        self.recent_solves = defaultdict(lambda: deque(maxlen=_RECENT_SOLVE_COUNT))
        try:
            yield
        finally:
            self.log, self.monitor.is_strict = previous_settings
            self.recent_solves = None
