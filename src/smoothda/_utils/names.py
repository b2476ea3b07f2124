"""Validation of user-supplied names that a result stores in netCDF."""

import re
import unicodedata
from collections.abc import Collection, Iterable

# The netCDF format's grammar of names, which also excludes a trailing space.
_NAME_PATTERN = re.compile(r"[A-Za-z0-9_\x80-\U0010ffff][^\x00-\x1f\x7f/]*(?<! )")
_MAX_NAME_BYTES = 255


def validate_stored_names(argument_name: str, names: Iterable[object], reserved: Collection[str]) -> None:
    """Raise ValueError unless netCDF stores each of `names` unchanged and none is in `reserved`."""
    for name in names:
        if name in reserved:
            raise ValueError(f"{argument_name} must not use the names {sorted(reserved)}, got {name!r}")
        if not (
            isinstance(name, str)
            and _NAME_PATTERN.fullmatch(name)
            and unicodedata.is_normalized("NFC", name)
            and len(name.encode()) <= _MAX_NAME_BYTES
        ):
            raise ValueError(
                f"{argument_name} must have names that netCDF can store: strings of up to {_MAX_NAME_BYTES} "
                "bytes that start with a letter, digit or underscore, contain no slash or control character, "
                f"do not end in a space and are NFC-normalised, got {name!r}"
            )
