"""Rank-normalised split R-hat and effective sample sizes, from ArviZ, and the stopping rule based on them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from smoothda._utils.arrays import Floats, validate_integer, validate_non_negative
from smoothda.mcmc.identifiability import diagnose_identifiability

_MIN_DRAW_COUNT = 8
_CACHE_SIZE = 32  # quantities
_MAX_CACHED_DRAW_COUNT = 50_000
_TAIL_PROBABILITIES = (0.05, 0.95)
_FIELD_TOLERANCE_FACTOR = 5  # multiplies rhat - 1, as the maximum is over many field coordinates


class _QuantityDiagnostics(NamedTuple):
    chains: int
    draws: int
    rhat: float
    ess_bulk: float
    ess_tail: float


def _subtract_lower_median(values: Floats) -> Floats:
    """Shift `values` so that the two middle draws are exactly equidistant from the median.

    Otherwise rounding would decide their ranks in the folded R-hat.
    """
    lower_median = np.quantile(values, 0.5, method="lower")
    # With one of the two at 0, the median is half of the other, exactly.
    return values - lower_median


def _diagnose_quantity(values: Floats, allow_constant: bool) -> _QuantityDiagnostics:
    # The import takes a second, so it is deferred until a chain is diagnosed.
    from arviz_stats.base import array_stats

    chain_count, draw_count = values.shape
    if allow_constant and np.ptp(values) == 0:
        return _QuantityDiagnostics(
            chain_count, draw_count, rhat=1.0, ess_bulk=values.size, ess_tail=values.size
        )
    # For a constant chain, ArviZ reports an ESS equal to the draw count.
    has_constant_chain = not allow_constant and (np.ptp(values, axis=1) == 0).any()
    if has_constant_chain or draw_count < _MIN_DRAW_COUNT:
        return _QuantityDiagnostics(chain_count, draw_count, rhat=np.inf, ess_bulk=0.0, ess_tail=0.0)
    rhat_draws = values if chain_count > 1 else values[0, : draw_count // 2 * 2].reshape(2, -1)
    return _QuantityDiagnostics(
        chain_count,
        draw_count,
        rhat=float(array_stats.rhat(_subtract_lower_median(rhat_draws))),
        ess_bulk=float(array_stats.ess(values)),
        ess_tail=float(array_stats.ess(values, method="tail", prob=_TAIL_PROBABILITIES)),
    )


@lru_cache(_CACHE_SIZE)
def _diagnose_serialised_draws(
    content: bytes, chain_count: int, allow_constant: bool
) -> _QuantityDiagnostics:
    return _diagnose_quantity(np.frombuffer(content).reshape(chain_count, -1), allow_constant)


def _diagnose_with_cache(values: Floats, allow_constant: bool) -> _QuantityDiagnostics:
    """Return the diagnostics of `values`, cached because `summarise` repeats the stopping rule's calls."""
    if values.size > _MAX_CACHED_DRAW_COUNT:
        return _diagnose_quantity(values, allow_constant)
    return _diagnose_serialised_draws(values.astype(float).tobytes(), len(values), allow_constant)


def compute_diagnostics(draws: dict[str, Floats]) -> pd.DataFrame:
    """Return a table of R-hat and ESS with a row for each quantity in `draws` (chain, draw).

    The R-hat of a single chain compares its quarters.
    """
    # A piecewise-constant model can have a constant likelihood on the posterior's support.
    rows = [
        _diagnose_with_cache(values, name == "log_likelihood" and len(draws) > 1)
        for name, values in draws.items()
    ]
    return pd.DataFrame(
        rows, index=pd.Index(list(draws), name="quantity"), columns=_QuantityDiagnostics._fields
    )


def summarise(result: xr.DataTree) -> pd.DataFrame:
    """Return summary statistics and convergence diagnostics of the recorded quantities.

    Parameters
    ----------
    result : xarray.DataTree
        The result of `sample`, `posterior` or `fit`.

    Returns
    -------
    pandas.DataFrame
        A row for each quantity, with its `mean`, `sd`, `q05`, `median` and `q95`, the numbers of `chains` and
        `draws`, `rhat`, `ess_bulk` and `ess_tail`. If hyperparameters are free, a `note` marks each whose
        posterior is no narrower than its prior, or is concentrated at a bound.
    """
    draws = {str(name): values.to_numpy() for name, values in result["posterior"].data_vars.items()}
    rows = [
        [values.mean(), values.std(), *np.quantile(values, [0.05, 0.5, 0.95])] for values in draws.values()
    ]
    moments = pd.DataFrame(rows, index=list(draws), columns=["mean", "sd", "q05", "median", "q95"])
    table = moments.join(compute_diagnostics(draws))
    variables = result["posterior"].data_vars.values()
    if any({"prior_quantiles", "note"} & set(values.attrs) for values in variables):
        table["note"] = [diagnose_identifiability(values) for values in variables]
    return table


@dataclass(frozen=True)
class Convergence:
    """A stopping rule, which every recorded quantity must meet. The chains must also agree on the field.

    Parameters
    ----------
    rhat : float
        The maximum R-hat.
    ess : float
        The minimum effective sample size, of the bulk and of the tails.
    max_iterations : int
        The iteration limit of each chain. If the rule is not met by then, `sample` raises
        `NotConvergedError`.
    """

    rhat: float = 1.01
    ess: float = 400
    max_iterations: int = 200_000

    def __post_init__(self) -> None:
        if not self.rhat >= 1:
            raise ValueError(f"rhat must be at least 1, got {self.rhat}")
        validate_non_negative("ess", self.ess)
        validate_integer("max_iterations", self.max_iterations)

    def is_out_of_reach(self, table: pd.DataFrame) -> bool:
        """Return whether to stop before `max_iterations`, although the rule is not met."""
        return False

    def describe_failures(self, table: pd.DataFrame) -> str:
        """Return a description of the quantities that fail the rule.

        Parameters
        ----------
        table : pandas.DataFrame
            The result of `summarise`.

        Returns
        -------
        str
            The R-hat and ESS of each failing quantity. Empty if the rule is met.
        """
        effective_sizes = np.minimum(table.ess_bulk, table.ess_tail)
        return "; ".join(
            f"{name} has R-hat {rhat:.3f} and ESS {ess:.0f}"
            for name, rhat, ess in zip(table.index, table.rhat, effective_sizes, strict=True)
            if not (rhat <= self.rhat and ess >= self.ess)
        )


def compute_field_rhats(means: Floats, variances: Floats) -> Floats:
    """Return each coordinate's R-hat, given moments of the shape (chain, coordinate)."""
    if len(means) < 2:
        return np.ones(means.shape[1])
    between_variance = means.var(axis=0, ddof=1)
    # A coordinate that the prior fixes differs by rounding at most.
    within_variance = variances.mean(axis=0) + (1e-12 * np.abs(means).max(axis=0)) ** 2 + np.finfo(float).tiny
    with np.errstate(over="ignore"):
        return np.sqrt(1 + between_variance / within_variance)


def describe_field_convergence_failure(rule: Convergence, rhats: Floats) -> str:
    """Return a message naming the coordinate with the largest R-hat, or "" if it is within tolerance."""
    if rhats.max() - 1 <= _FIELD_TOLERANCE_FACTOR * (rule.rhat - 1):
        return ""
    return f"coordinate {rhats.argmax()} of the state has R-hat {rhats.max():.3f}"
