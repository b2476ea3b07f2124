"""The source files that a module depends on, determined without importing it.

Their digest keys Numba's cache, the checkpoints and the workflow's reruns. Imports are matched with a regular
expression because parsing every module would add to each process's start-up time. A test compares the result
with the import graph that grimp builds.
"""

import hashlib
import re
from functools import cache
from importlib import metadata
from pathlib import Path

PACKAGES = ("smoothda", "smoothda_replication")
#: The distributions whose versions can change a numerical result.
NUMERICAL_LIBRARIES = ("numba", "llvmlite", "numpy", "scipy", "pandas", "xarray", "arviz-stats")

_ROOT = Path(__file__).parents[2]
_FROM_IMPORT = re.compile(r"^\s*(?:lazy\s+)?from (smoothda[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_MODULE_IMPORT = re.compile(r"^\s*(?:lazy\s+)?import (smoothda[\w.]*)", re.MULTILINE)


def _find_module_file(module: str) -> Path | None:
    stem = _ROOT.joinpath(*module.split("."))
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)


@cache
def find_imported_files(path: Path) -> set[Path]:
    """Return the files of this distribution that the file at `path` imports directly."""
    text = path.read_text(encoding="utf-8")
    files = {_find_module_file(module) for module in _MODULE_IMPORT.findall(text)}
    for package, names in _FROM_IMPORT.findall(text):
        for name in re.findall(r"\w+", re.sub(r"#.*| as \w+", "", names)):
            files.add(_find_module_file(f"{package}.{name}") or _find_module_file(package))
    return {file for file in files if file is not None}


def find_source_files(module: str) -> set[Path]:
    """Return the file of `module` and every file that it imports, directly or transitively."""
    root_file = _find_module_file(module)
    if root_file is None:
        raise ValueError(f"module must be a module of the smoothda distribution, got {module!r}")
    visited = {root_file}
    pending = [root_file]
    while pending:
        unvisited = find_imported_files(pending.pop()) - visited
        visited |= unvisited
        pending += unvisited
    return visited


@cache
def get_library_versions() -> dict[str, str]:
    """Return the installed version of each of `NUMERICAL_LIBRARIES`."""
    return {name: metadata.version(name) for name in NUMERICAL_LIBRARIES}


@cache
def compute_source_digest(*modules: str) -> str:
    """Return a digest of `modules`, of what they import, and of the numerical libraries' versions."""
    paths = sorted({path for module in modules for path in find_source_files(module)})
    content = [repr(get_library_versions()).encode(), *(path.read_bytes() for path in paths)]
    return hashlib.sha256(b"".join(content)).hexdigest()[:16]
