"""A name is accepted exactly if netCDF stores it unchanged, and is checked before any chain runs."""

from contextlib import suppress

import netCDF4
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support.problems import build_linear_problem

from smoothda._utils.names import validate_stored_names
from smoothda.mcmc import PCN, posterior
from smoothda.priors import MaternPrior


@settings(max_examples=150)
@given(st.text("a1_ /$.-\nαe\u0301", max_size=4))
@example("a" * 255)
@example("α" * 129)
def test_validation_agrees_with_netcdf(name):
    is_stored = is_accepted = False
    with suppress(RuntimeError, ValueError), netCDF4.Dataset("names", "w", memory=1024) as dataset:
        is_stored = dataset.createVariable(name, float).name == name and name in dataset.variables
    with suppress(ValueError):
        validate_stored_names("track", [name], ())
        is_accepted = True
    assert is_accepted == is_stored


@pytest.mark.parametrize("name", ["a/b", "$x$", "draw", 3])
@pytest.mark.parametrize("function", [PCN, posterior])
def test_invalid_track_key_is_rejected_before_any_solve(name, function):
    problem = build_linear_problem()
    with pytest.raises(ValueError, match=r"^track must"):
        function(problem, track={name: 0})
    assert problem.solves == 0


@pytest.mark.parametrize("name", ["m/s", "chain", "mean"])
def test_invalid_axis_name_is_rejected(name):
    with pytest.raises(ValueError, match=r"^grid must"):
        MaternPrior({name: 4}, 2, 1, 1)
