"""Numba's cache never serves machine code of other source or of another processor."""

import re
import shutil

import numba
import pytest
from support.artifacts import ROOT
from support.checkouts import replace_text, start_python, wait_for_output

from smoothda._utils.jit import multiply_complex
from smoothda.models.advection_diffusion.modal import _filter_block

CALLEE = """
from smoothda._utils.jit import compile_nonallocating

@compile_nonallocating
def get_constant():
    return 1
"""
CALLER = """
from smoothda._utils.jit import compile_cached
from smoothda.callee import get_constant

@compile_cached
def call_callee():
    return get_constant()
"""
SCRIPT = (
    "from smoothda.caller import call_callee as f; print(f(), len(f.stats.cache_hits), f.stats.cache_path)"
)


@pytest.fixture
def checkout(tmp_path):
    package = tmp_path / "src/smoothda"
    shutil.copytree(ROOT / "src/smoothda/_utils", package / "_utils")
    for name, source in {"__init__": "", "callee": CALLEE, "caller": CALLER}.items():
        (package / f"{name}.py").write_text(source)
    return tmp_path


def run_caller(checkout, cache_directory, **variables):
    """Return the result, the number of cache hits and the cache's path, as strings."""
    variables |= {"NUMBA_CACHE_DIR": str(cache_directory), "PYTHONDONTWRITEBYTECODE": "1"}
    return wait_for_output(start_python(checkout, "-c", SCRIPT, **variables)).split(maxsplit=2)


@pytest.mark.parametrize("is_writable", [True, False])
def test_edit_to_a_callee_in_another_file_takes_effect(checkout, is_writable):
    cache_directory = checkout / "cache"
    if not is_writable:
        cache_directory.touch()  # a file, because permissions do not restrict root
    assert run_caller(checkout, cache_directory)[0] == "1"
    replace_text(checkout / "src/smoothda/callee.py", "return 1", "return 2")
    assert run_caller(checkout, cache_directory)[0] == "2"


def test_processor_types_have_separate_cache_directories(checkout):
    _, _, native_path = run_caller(checkout, checkout / "cache")
    _, hit_count, generic_path = run_caller(checkout, checkout / "cache", NUMBA_CPU_NAME="generic")
    assert hit_count == "0"
    assert generic_path != native_path
    assert run_caller(checkout, checkout / "cache") == ["1", "1", native_path]


def test_seeded_chaotic_run_is_identical_when_compiled_and_when_loaded_from_the_cache(tmp_path):
    script = (
        "import numpy; from smoothda.models import Lorenz96;"
        "print(Lorenz96().initial(numpy.random.default_rng(0), 5).sum().hex())"
    )
    outputs = [
        wait_for_output(start_python(tmp_path, "-c", script, NUMBA_CACHE_DIR=str(tmp_path))) for _ in range(2)
    ]
    assert outputs[0] == outputs[1]


@pytest.mark.parametrize("a", [1.5 - 2j, -0.5])
def test_multiply_complex_matches_python(a):
    assert multiply_complex.py_func(a, 3 + 4j) == a * (3 + 4j)


def test_spde_filter_loop_is_vectorised():
    signature = (numba.float64[::1], numba.float64[:, ::1], numba.float64)
    _filter_block.compile(signature)
    assert re.search(r"fdiv .*<\d+ x double>", _filter_block.inspect_llvm(signature))
