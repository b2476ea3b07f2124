"""Adjustments to the docstrings that Griffe extracts for the API reference."""

from typing import Any

import griffe


class ModuleNotes(griffe.Extension):
    """Append a module docstring of several paragraphs, which gives the mathematics, to its members'."""

    def on_module_members(self, *, mod: griffe.Module, **_: Any) -> None:
        if mod.docstring and "\n\n" in mod.docstring.value:
            for member in mod.members.values():
                if not member.is_alias and member.docstring:
                    member.docstring.value += f"\n\nNotes\n-----\n{mod.docstring.value}"


class SignatureDefaults(griffe.Extension):
    """Take each default from the signature. In an entry "a, b : int", Griffe gives `b` the default of `a`."""

    def on_object(self, *, obj: griffe.Object, **_: Any) -> None:
        if not (isinstance(obj, griffe.Class | griffe.Function) and obj.docstring):
            return
        # A NamedTuple has attributes and no signature.
        defaults = {
            name: getattr(member, "value", None)
            for name, member in obj.members.items()
            if not member.is_alias
        }
        defaults |= {parameter.name: parameter.default for parameter in obj.parameters}
        for section in obj.docstring.parsed:
            if isinstance(section, griffe.DocstringSectionParameters):
                for entry in section.value:
                    entry.value = defaults.get(entry.name)
