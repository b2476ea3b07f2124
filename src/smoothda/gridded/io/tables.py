"""Reading of delimited text tables with time, x, y and value columns."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from smoothda.gridded.grid.dates import decode_dates
from smoothda.gridded.grid.regular import check_grid_size
from smoothda.gridded.grid.roles import ROLES, infer_kind_from_name
from smoothda.gridded.io.selection import get_single_variable, resolve_variable_name

MAX_TABLE_BYTES = 2**30
_HEADER_SEARCH_LINE_COUNT = 100
_SEPARATORS = (",", ";", "\t", "|", r"\s+")
_MISSING_VALUE_TOKENS = ["", "na", "n/a", "#n/a", "nan", "null", "none", "missing", "-", "--", "."]
_NUMBER_PATTERN = r"[-+−]?\d*[.,]?\d+\.?([eE][-+]?\d+)?"
_HEADER_CELL_PATTERN = re.compile(r"(?P<name>.*?)\s*(?:[(\[](?P<unit>.*)[)\]])?", re.DOTALL)


class _TableHeader(NamedTuple):
    line_index: int
    separator: str
    coordinate_columns: list[str]  # the names of the time, x and y columns


def _parse_header_cell(cell: str) -> tuple[str, str]:
    """Return the lower-case column name, and the unit that follows it in brackets or ""."""
    match = _HEADER_CELL_PATTERN.fullmatch(cell.strip().strip("\"'").lstrip("#").strip())
    assert match is not None
    return match["name"].lower(), match["unit"] or ""


def _infer_coordinate_columns(names: list[str]) -> list[str]:
    """Return the time, x and y column names, preferring longitude and latitude to planar coordinates.

    A coordinate without a column gets a placeholder that matches no name.
    """
    # The longest name takes precedence, so that "time" is preferred to a temperature column "t".
    name_by_kind = {
        infer_kind_from_name(name): name for name in sorted(names, key=lambda name: (len(name), name))
    }
    kind_pairs = ("longitude", "latitude"), ("x", "y"), ("longitude", "y"), ("x", "latitude")
    spatial_kinds = next((pair for pair in kind_pairs if set(pair) <= set(name_by_kind)), ROLES[1:])
    return [name_by_kind.get(kind, "\0") for kind in ("time", *spatial_kinds)]


def _find_header(lines: list[str], dims: Sequence[str] | None) -> _TableHeader:
    for line_index, line in enumerate(lines):
        for separator in _SEPARATORS:
            names = [
                _parse_header_cell(cell)[0]
                for cell in (line.split() if separator == r"\s+" else line.split(separator))
            ]
            coordinate_columns = [dim.lower() for dim in dims] if dims else _infer_coordinate_columns(names)
            if set(coordinate_columns) <= set(names) and len(names) > len(ROLES):
                return _TableHeader(line_index, separator, coordinate_columns)
    raise ValueError(
        f"no header row with {', '.join(dims or ROLES)} and value columns in the first {len(lines)} lines: "
        "specify the coordinate columns with --dims TIME X Y"
    )


def _extract_times_of_day(table: pd.DataFrame) -> pd.Series | None:
    """Return the column "time" as H:MM if it is the time of day for the column "date", or else None."""
    times = table["time"]
    if times.str.match(r"\d{1,2}:\d\d").all():
        return times
    if not times.str.fullmatch(r"\d{1,4}").all() or times.groupby(table["date"]).nunique().max() == 1:
        return None
    numbers = times.astype(int)
    hours, minutes = divmod(numbers, 100) if times.str.len().max() > 2 else (numbers, 0 * numbers)
    if hours.max() > 23 or minutes.max() > 59:
        return None
    return hours.astype(str).str.zfill(2) + ":" + minutes.astype(str).str.zfill(2)


def _parse_table(text: str, dims: Sequence[str] | None) -> tuple[pd.DataFrame, list[str], dict[str, str]]:
    """Return the data rows as strings, the names of the coordinate columns, and each column's unit."""
    header = _find_header(text.split("\n", _HEADER_SEARCH_LINE_COUNT)[:_HEADER_SEARCH_LINE_COUNT], dims)
    body = text.split("\n", header.line_index)[-1]
    options = {
        "sep": header.separator,
        "header": None,
        "dtype": str,
        "keep_default_na": False,
        "skipinitialspace": True,
    }
    table = pd.read_csv(io.StringIO(body), **options).fillna("").apply(lambda column: column.str.strip())
    last_line = body.rpartition("\n")[2]
    if (
        last_line.strip()
        and len(re.split(header.separator.replace("|", r"\|"), last_line.strip(" ")))
        < (table.iloc[0] != "").sum()
    ):
        raise ValueError(f"the file is truncated: its last row {last_line!r} is incomplete")

    units = dict(map(_parse_header_cell, table.iloc[0]))
    table.columns = [_parse_header_cell(cell)[0] for cell in table.iloc[0]]
    table = table.loc[(table != "").any(axis=1) & (table != table.iloc[0]).any(axis=1), table.columns != ""]
    if table.columns.has_duplicates:
        raise ValueError(f"column names must be unique, got {list(table.columns)}")
    if len(table) and not table.iloc[0][header.coordinate_columns[1:]].str.fullmatch(_NUMBER_PATTERN).any():
        units |= table.iloc[0].str.strip("()[]").to_dict()
        table = table.iloc[1:]
    if table.empty:
        raise ValueError("the table has no data rows")
    if (
        header.coordinate_columns[0] == "time"
        and "date" in table
        and (times_of_day := _extract_times_of_day(table)) is not None
    ):
        table = table.assign(time=table["date"] + " " + times_of_day).drop(columns="date")
    return table, header.coordinate_columns, units


def _parse_numeric_column(column: pd.Series) -> pd.Series:
    strings = column.str.replace("−", "-").mask(column.str.lower().isin(_MISSING_VALUE_TOKENS))
    if len(comma_strings := strings[strings.str.contains(",", na=False)]):
        if (
            strings.str.contains(".", regex=False).any()
            or comma_strings.str.fullmatch(r"-?[1-9]\d{0,2},\d{3}").all()
        ):
            raise ValueError(
                f"the comma in {comma_strings.iloc[0]!r} (column {column.name}) could be a decimal or a "
                "thousands separator: use decimal points and no thousands separators"
            )
        strings = strings.str.replace(",", ".")
    values = pd.to_numeric(strings, errors="coerce")
    if (is_invalid := ~np.isfinite(values) & strings.notna()).any():
        raise ValueError(
            f"column {column.name} must contain finite numbers, got {column[is_invalid].iloc[0]!r}"
        )
    return values


def _parse_time_column(column: pd.Series, unit: str) -> pd.Series:
    indices, unique_strings = pd.factorize(column)
    strings = pd.Series(unique_strings, name=column.name)
    values = _parse_numeric_column(strings) if strings.str.fullmatch(_NUMBER_PATTERN).all() else strings
    dates = decode_dates(xr.DataArray(values.to_numpy(), name=column.name, attrs={"units": unit}))
    return pd.Series(dates.to_numpy()[indices], column.index)


def _filter_rows_by_level(table: pd.DataFrame, levels: Sequence[str]) -> pd.DataFrame:
    for level in levels:
        name, _, value = level.rpartition("=")
        if not name:
            raise ValueError(f"--level must be COLUMN=VALUE for a table, such as depth={value}, got {level}")
        name = resolve_variable_name(name, list(table.columns))
        matches = (
            _parse_numeric_column(table[name]) == float(value)
            if re.fullmatch(_NUMBER_PATTERN, value)
            else table[name] == value
        )
        if not matches.any():
            raise ValueError(
                f"--level must be a value of {name} ({', '.join(table[name].unique()[:40])}), got {value}"
            )
        table = table[matches].drop(columns=name)
    return table


def read_table(
    path: Path,
    variable: str | None,
    covariates: Sequence[str],
    dims: Sequence[str] | None,
    levels: Sequence[str],
) -> xr.Dataset:
    """Return a dataset of `variable` and `covariates` from the table at `path`. See `read` for arguments."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(
            f"a table must be at most 1 GiB, got {path.stat().st_size:,} bytes: crop it, or save it as netCDF"
        )
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(
            "the file is neither netCDF nor UTF-8 text: save the table as CSV in UTF-8"
        ) from None
    table, (time, x, y), units = _parse_table(text, dims)
    table = _filter_rows_by_level(table, levels)

    value_columns = [name for name in table.columns if name not in (time, x, y)]
    covariates = [resolve_variable_name(name, value_columns) for name in covariates]
    candidates = [name for name in value_columns if name not in covariates]
    non_constant_candidates = [name for name in candidates if table[name].nunique() > 1]
    variable = (
        resolve_variable_name(variable, value_columns)
        if variable
        else "value"
        if "value" in candidates
        else get_single_variable(non_constant_candidates or candidates)
    )

    columns = {name: _parse_numeric_column(table[name]) for name in (x, y, variable, *covariates)}
    if (is_incomplete := (table[time] == "") | columns[x].isna() | columns[y].isna()).any():
        raise ValueError(f"row {list(table[is_incomplete].iloc[0])} has no value for {time}, {x} or {y}")
    frame = pd.DataFrame({time: _parse_time_column(table[time], units[time])} | columns).drop_duplicates()
    if (is_duplicate := frame.duplicated([time, x, y])).any():
        location = ", ".join(f"{name} = {frame[name][is_duplicate].iloc[0]}" for name in (time, x, y))
        raise ValueError(
            f"two rows have conflicting values at {location}: correct them, or filter the rows with "
            "--level COLUMN=VALUE"
        )
    check_grid_size(frame[time].nunique(), frame[x].nunique() * frame[y].nunique())

    dataset = frame.set_index([time, x, y]).sort_index().to_xarray()
    for name, array in dataset.variables.items():
        if units[name] and array.dtype.kind in "iuf":
            array.attrs["units"] = units[name]
    return dataset
