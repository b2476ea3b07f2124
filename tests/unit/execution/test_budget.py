"""Budgets, resumption after a budget ends, and progress."""

import re
import time
from itertools import count

import numpy as np
import pytest
from support.problems import DATA, QuadraticModelWithAdjoint, build_linear_problem

from smoothda import results
from smoothda.errors import NotConvergedError
from smoothda.mcmc import PCN, Hamiltonian, posterior, sample, summarise
from smoothda.observations import Observations
from smoothda.priors import GaussianPrior
from smoothda.problem import InverseProblem


def build_problem(forward=None):
    prior = GaussianPrior(np.zeros(6), 0.5)
    return InverseProblem(forward or QuadraticModelWithAdjoint(), Observations(DATA, 0.3), prior)


@pytest.mark.parametrize("max_solves", [1, 30, 1000])
def test_budget_that_ends_in_the_set_up_is_exact_and_returns_the_modes(max_solves, tmp_path):
    problem = build_problem()
    with pytest.raises(NotConvergedError, match=f"max_solves={max_solves} ended before") as exception_info:
        posterior(problem, max_solves=max_solves)
    assert problem.solves == max_solves
    results.save(exception_info.value.result, tmp_path / "partial.nc")
    assert (results.load(tmp_path / "partial.nc")["modes"].sizes["mode"] > 0) == (max_solves == 1000)


def test_budget_that_ends_in_the_chains_returns_their_first_draws():
    problem = build_linear_problem()
    with pytest.raises(NotConvergedError, match="max_solves=2000") as exception_info:
        sample(PCN(problem), 1000, max_solves=2000)
    assert 1990 < problem.solves <= 2000
    result = exception_info.value.result
    expected = sample(PCN(problem), result.attrs["iterations"], burn_in=100)
    assert all(result[name].equals(expected[name]) for name in ("posterior", "sample_stats", "field"))
    assert summarise(result).draws.min() > 390


def test_budget_in_seconds_follows_the_clock(monkeypatch):
    problem = build_linear_problem()
    monkeypatch.setattr(time, "monotonic", lambda: problem.solves / 100)
    with pytest.raises(NotConvergedError, match="max_seconds=20"):
        sample(PCN(problem), 1000, max_seconds=20)
    assert problem.solves == pytest.approx(2000, abs=10)


def test_repeated_call_resumes_each_phase_and_gives_the_same_result(tmp_path):
    def sample_chains(problem, **options):
        return sample(Hamiltonian(problem, starts=4, max_window=8), 60, keep=5, **options)

    expected = sample_chains(uninterrupted_problem := build_problem())
    messages = []
    for call_count in count(1):
        assert call_count <= uninterrupted_problem.solves / 250 + 2
        try:
            result = sample_chains(build_problem(), max_solves=300, checkpoints=tmp_path)
            break
        except NotConvergedError as error:
            messages.append(str(error))
    assert "before the chains" in messages[1]
    assert "iterations of each chain" in messages[-1]
    assert result.equals(expected)
    assert not list(tmp_path.glob("*.solves"))


def test_set_up_of_another_model_is_not_replayed(tmp_path):
    """The two models agree near the prior mean, which names the file."""

    def sample_with_limit(limit, **options):
        problem = build_problem(lambda state: np.minimum(state[:3], limit))
        return posterior(problem, starts=64, iterations=20, until=None, **options)

    with pytest.raises(NotConvergedError, match="budget"):
        sample_with_limit(0.3, max_solves=1000, checkpoints=tmp_path)
    assert sample_with_limit(np.inf, checkpoints=tmp_path).equals(sample_with_limit(np.inf))


def test_solves_of_an_incorrect_adjoint_are_not_replayed(tmp_path):
    def sample_with_adjoint(factor):
        def forward(state):
            return state[:3]

        forward.linearise = lambda state: (state[:3], lambda cotangent: factor * np.pad(cotangent, (0, 3)))
        return posterior(build_problem(forward), starts=1, iterations=10, until=None, checkpoints=tmp_path)

    with pytest.raises(ValueError, match="adjoint disagrees"):
        sample_with_adjoint(2)
    assert "posterior" in sample_with_adjoint(1).children


def test_progress_shows_each_phase_with_solves_and_time_left(capsys):
    sample(Hamiltonian(build_problem(), starts=1, max_window=8, progress=True), 10, progress=True)
    output = capsys.readouterr().err
    for phase in ("Searching for modes", "Warming up", "Sampling with Hamiltonian"):
        assert re.search(rf"{phase}: .* [\d,]+ solves, \d\d:\d\d left", output)


@pytest.mark.parametrize("name", ["max_seconds", "max_solves", "workers"])
def test_invalid_resource_is_rejected_before_any_solve(name):
    problem = build_problem()
    with pytest.raises(ValueError, match=name):
        posterior(problem, **{name: 0})
    assert problem.solves == 0
