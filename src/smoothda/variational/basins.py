"""Multistart minimisation, which records the distinct minima and the number of starts that reach each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from smoothda.errors import NotConvergedError


class _HasCost(Protocol):
    @property
    def cost(self) -> float: ...


@dataclass
class Basin[MinimumType: _HasCost]:
    minimum: MinimumType
    visit_count: int = 0  # number of starts that converged to `minimum`


class BasinRegistry[MinimumType: _HasCost]:
    """The distinct minima that `minimise` has reached. `is_same(known, new)` tests two for equivalence.

    A minimisation that raises NotConvergedError or FloatingPointError counts as a failure, not a minimum.
    """

    def __init__(
        self, minimise: Callable[[Any], MinimumType], is_same: Callable[[MinimumType, MinimumType], bool]
    ) -> None:
        self._minimise = minimise
        self._is_same = is_same
        self.entries: list[Basin[MinimumType]] = []
        self.start_count = 0
        self._last_error_message = ""
        self.best_unconverged_iterate: MinimumType | None = None

    def minimise_from(self, start: Any, counted: bool = True) -> None:
        """Minimise from `start` and record the result.

        If `counted` is false, a new minimum is recorded, but `start_count` and `visit_count` are unchanged.
        """
        try:
            self.add_minimum(self._minimise(start), counted)
        except (NotConvergedError, FloatingPointError) as error:
            self.start_count += counted
            self.record_failure(error)

    def find_basin(self, minimum: MinimumType) -> Basin[MinimumType] | None:
        """Return the recorded basin whose minimum is equivalent to `minimum`, or None."""
        identical_basins = (basin for basin in self.entries if basin.minimum is minimum)
        equivalent_basins = (basin for basin in self.entries if self._is_same(basin.minimum, minimum))
        return next(identical_basins, None) or next(equivalent_basins, None)

    def add_minimum(self, minimum: MinimumType, counted: bool = True) -> None:
        """Record that a start converged to `minimum`."""
        basin = self.find_basin(minimum)
        if basin is None:
            basin = Basin(minimum)
            self.entries.append(basin)
        basin.visit_count += counted
        self.start_count += counted

    def record_failure(self, error: Exception) -> None:
        self._last_error_message = str(error)
        last_iterate = getattr(error, "result", None)
        lowest_iterate = self.best_unconverged_iterate
        if last_iterate is not None and (lowest_iterate is None or last_iterate.cost < lowest_iterate.cost):
            self.best_unconverged_iterate = last_iterate

    def find_minima(self, starts: Iterable[Any] = ()) -> list[MinimumType]:
        """Minimise from each of `starts`, and return all recorded minima in order of increasing cost."""
        for start in starts:
            self.minimise_from(start)
        if not self.entries:
            message = f"none of {self.start_count} starts converged to a minimum; "
            message += f"last error: {self._last_error_message}"
            raise NotConvergedError(message, self.best_unconverged_iterate)
        return sorted((basin.minimum for basin in self.entries), key=lambda minimum: minimum.cost)
