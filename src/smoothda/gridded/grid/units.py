"""Conversion factors between the unit strings of input files."""

import re
from functools import cache
from typing import Any


@cache
def _get_unit_registry() -> Any:
    # Import lazily: this takes about 0.5 s, and most files need no conversion.
    import pint

    return pint.UnitRegistry()


def compute_conversion_factor(source_unit: str, target_unit: str) -> float | None:
    """Return the value of one `source_unit` in `target_unit`, or None if it is unknown or incompatible."""
    if source_unit == target_unit:
        return 1.0
    match = re.fullmatch(r"(\d+\.?\d*)? *([a-zµ_]+)", source_unit.strip().lower())
    if not match:
        return None
    registry = _get_unit_registry()
    if match[2] not in registry or not registry.Unit(match[2]).is_compatible_with(target_unit):
        return None
    return float(registry.Quantity(float(match[1] or 1), match[2]).m_as(target_unit))
