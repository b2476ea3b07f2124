"""The docstrings and argument conventions of the public API."""

import importlib
import inspect
import re

import pytest
from support.artifacts import ROOT

REFERENCE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
DOCUMENTED = {
    name: getattr(importlib.import_module(module), name)
    for module, names in re.findall(r"^\| `(smoothda[\w.]+)` \| (.*?) \|", REFERENCE, re.MULTILINE)
    for name in re.findall(r"\w+", names)
}


def iterate_public_callables():
    """Yield each documented function and class, and each documented method of those classes."""
    for name, value in DOCUMENTED.items():
        yield name, value, inspect.isfunction(value)
        for method, function in vars(value).items() if inspect.isclass(value) else []:
            if (
                inspect.isfunction(function)
                and "Parameters\n" in (function.__doc__ or "")
                and method[0] != "_"
            ):
                yield f"{name}.{method}", function, True


@pytest.mark.parametrize(
    ("name", "value", "is_function"),
    list(iterate_public_callables()),
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_docstring_describes_parameters_and_return_value(name, value, is_function):
    text = inspect.cleandoc(value.__doc__ or "")
    assert text
    if inspect.isabstract(value) or (
        inspect.isclass(value) and "__init__" not in vars(value) and issubclass(value, Warning)
    ):
        return
    signature = inspect.signature(value)
    described_names = re.findall(
        r"\w+", " ".join(re.findall(r"^(\*{0,2}\w[\w, ]*?)(?: :.*)?$", text, re.MULTILINE))
    )
    assert [
        parameter for parameter in signature.parameters if parameter not in (*described_names, "self")
    ] == []
    if is_function and signature.return_annotation is not None:
        assert "\nReturns\n" in text


def test_seed_threads_and_progress_follow_one_convention():
    defaults = {"seed": 0, "threads": 1, "progress": None}
    for name, value, _ in iterate_public_callables():
        if inspect.isfunction(value) or "__init__" in vars(value):
            parameters = inspect.signature(value).parameters
            conventional = [parameter for parameter in parameters if parameter in defaults]
            assert conventional == [parameter for parameter in defaults if parameter in parameters], name
            assert all(parameters[parameter].default == defaults[parameter] for parameter in conventional), (
                name
            )
            assert "options" not in parameters, name
