"""A run's budget and its progress bars."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm.auto import tqdm

from smoothda._utils.arrays import validate_integer, validate_positive
from smoothda._utils.conventions import create_progress_bar

_REFRESH_SECONDS = 0.2
_BAR_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}{postfix}"


class BudgetExhaustedError(Exception):
    """Ends a run. It is not a `NotConvergedError`, which the mode search treats as one failed start."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class RunMonitor:
    """Counts the solves and the seconds of a run, and shows the progress of its present phase."""

    def __init__(self, max_seconds: float | None = None, max_solves: int | None = None) -> None:
        self._max_seconds = math.inf if max_seconds is None else validate_positive("max_seconds", max_seconds)
        self._max_solves = math.inf if max_solves is None else validate_integer("max_solves", max_solves)
        self.solve_count = 0
        self.start_time = time.monotonic()
        self._exempt_solve_count = 0
        #: Whether a solve past the budget raises. Chains stop between iterations instead.
        self.is_strict = True
        self._refresh_bar: Callable[[], None] | None = None
        self._next_refresh_time = 0.0

    @property
    def remaining_solves(self) -> float:
        return self._max_solves + self._exempt_solve_count - self.solve_count

    @property
    def remaining_seconds(self) -> float:
        return self._max_seconds - (time.monotonic() - self.start_time)

    def describe_budget(self) -> str:
        limits = {"max_seconds": self._max_seconds, "max_solves": self._max_solves}
        return " and ".join(f"{name}={limit}" for name, limit in limits.items() if limit < math.inf)

    def record_solve(self) -> None:
        if not self.solve_count:
            # The time to replay a set-up is not charged.
            self.start_time = time.monotonic()
        if self.is_strict and (self.remaining_solves < 1 or self.remaining_seconds < 0):
            raise BudgetExhaustedError("before the chains started")
        self.solve_count += 1
        self.refresh_progress()

    def refresh_progress(self) -> None:
        if self._refresh_bar and time.monotonic() >= self._next_refresh_time:
            self._next_refresh_time = time.monotonic() + _REFRESH_SECONDS
            self._refresh_bar()

    @contextmanager
    def exempt_from_budget(self) -> Iterator[None]:
        """Do not charge a block, so that a resumed run advances however small its budget is."""
        initial_solve_count, initial_time = self.solve_count, time.monotonic()
        yield
        self._exempt_solve_count += self.solve_count - initial_solve_count
        self.start_time += time.monotonic() - initial_time

    @contextmanager
    def show_phase(
        self, name: str, progress: bool | None, get_fraction: Callable[[], float]
    ) -> Iterator[None]:
        """Show a bar for a phase, of which `get_fraction` estimates the completed fraction."""
        initial_fraction, initial_time = get_fraction(), time.monotonic()

        def refresh_bar(fraction: float | None = None) -> None:
            bar.n = min(get_fraction() if fraction is None else fraction, 1)
            seconds_left = self.remaining_seconds
            if bar.n > initial_fraction:
                rate = (bar.n - initial_fraction) / (time.monotonic() - initial_time)
                seconds_left = min(seconds_left, (1 - bar.n) / rate)
            time_left = tqdm.format_interval(max(seconds_left, 0)) if seconds_left < math.inf else "?"
            solves = f"{self.solve_count:,} solves, " if self.solve_count else ""
            bar.set_postfix_str(f"{solves}{time_left} left in this phase")

        with create_progress_bar(progress, name, total=1, bar_format=_BAR_FORMAT) as bar:
            self._refresh_bar = None if bar.disable else refresh_bar
            try:
                yield
                refresh_bar(1)
            finally:
                self._refresh_bar = None
