"""Decoding of time coordinates: CF units and calendars, numeric dates such as YYYYMMDD, and date strings."""

import re
import warnings
from datetime import timedelta
from typing import Any

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from smoothda._utils.arrays import Floats
from smoothda.gridded.grid.units import compute_conversion_factor

_CF_TIME_UNITS_PATTERN = re.compile(r"\s*(.+?)\s+(?:since|after|from|ref)\s+(.+)", re.IGNORECASE)
_MONTHS_PER_UNIT = {"month": 1, "mon": 1, "year": 12, "yr": 12}
_NUMERIC_DATE_YEARS = range(1600, 2600)
_TIME_OF_DAY_PATTERN = r"[ T]+\d{1,2}:\d\d.*$"


def contains_dates(values: np.ndarray) -> bool:
    """Return whether `values` contains NumPy or cftime datetimes."""
    return values.dtype.kind == "M" or isinstance(values.flat[0], cftime.datetime)


def has_cf_time_units(coordinate: xr.DataArray) -> bool:
    """Return whether the units of `coordinate` have the form "UNIT since DATE"."""
    return bool(_CF_TIME_UNITS_PATTERN.match(str(coordinate.attrs.get("units", ""))))


def get_days_in_month(date: Any) -> int:
    """Return the number of days in the month of a pandas or cftime `date`."""
    return date.days_in_month if isinstance(date, pd.Timestamp) else date.daysinmonth


def add_months(date: Any, month_count: int, at_month_end: bool = False) -> Any:
    """Return `date` shifted by `month_count` calendar months.

    The day is clamped to the length of the new month, or is its last day if `at_month_end` is true.
    """
    year_offset, month_index = divmod(date.month - 1 + month_count, 12)
    month_start = date.replace(year=date.year + year_offset, month=month_index + 1, day=1)
    return month_start.replace(
        day=get_days_in_month(month_start) if at_month_end else min(date.day, get_days_in_month(month_start))
    )


def _decode_with_xarray(values: np.ndarray, units: str, calendar: str) -> np.ndarray:
    variable = xr.Variable("time", values, {"units": units, "calendar": calendar})
    with warnings.catch_warnings(action="ignore"):
        return xr.coders.CFDatetimeCoder().decode(variable).to_numpy()


def _convert_to_xarray_dates(dates: list[Any], calendar: str) -> np.ndarray:
    """Return cftime `dates` as xarray stores them: as datetime64 if the calendar and the years allow."""
    units = f"microseconds since {dates[0].strftime('%Y-%m-%d')}"
    return _decode_with_xarray(cftime.date2num(dates, units, calendar), units, calendar)


def _decode_offsets(offsets: np.ndarray, unit: str, origin: str, calendar: str) -> tuple[np.ndarray, str]:
    """Return the dates for `offsets` in `unit` since `origin`, and units in which xarray can encode them."""
    if months_per_unit := _MONTHS_PER_UNIT.get(unit.lower().removesuffix("s")):
        # CF defines months and years by the tropical year, but in practice files mean calendar months.
        origin_date = cftime.num2date(0, f"days since {origin}", calendar)
        month_counts, fractions = np.divmod(np.round(months_per_unit * offsets.astype(float), 3), 1)
        base_dates = [add_months(origin_date, int(month_count)) for month_count in month_counts]
        dates = [
            date + timedelta(days=fraction * get_days_in_month(date))
            for date, fraction in zip(base_dates, fractions, strict=True)
        ]
        return _convert_to_xarray_dates(dates, calendar), f"days since {origin}"
    cf_unit = unit.lower().removesuffix("s") + "s"
    if cf_unit not in ("days", "hours", "minutes", "seconds", "milliseconds", "microseconds", "nanoseconds"):
        seconds_per_unit = compute_conversion_factor(unit, "second")
        if seconds_per_unit is None:
            raise ValueError(f"units must start with a unit of time, got {unit!r}")
        offsets = offsets * seconds_per_unit
        cf_unit = "seconds"
    return _decode_with_xarray(offsets, f"{cf_unit} since {origin}", calendar), f"{cf_unit} since {origin}"


def _parse_numeric_date(value: float, calendar: str) -> Any:
    """Return the cftime date for YYYYMM, YYYYDDD or YYYYMMDD[HH[MM[SS]]], or None if `value` is invalid.

    The fractional part of `value` is a fraction of a day.
    """
    digits = str(int(value))
    if len(digits) not in (6, 7, 8, 10, 12, 14) or int(digits[:4]) not in _NUMERIC_DATE_YEARS:
        return None
    year = int(digits[:4])
    time_of_day = timedelta(minutes=round(value % 1 * 24 * 60))
    if len(digits) == 7:
        date = (
            cftime.datetime(year, 1, 1, calendar=calendar) + timedelta(days=int(digits[4:]) - 1) + time_of_day
        )
        return date if date.year == year else None
    month, day, hour, minute, second = [
        int(pair) for pair in re.findall("..", (digits + "01" * (len(digits) == 6)).ljust(14, "0")[4:])
    ]
    try:
        # The hour is added afterwards, because some files write the end of a day as hour 24.
        date = cftime.datetime(year, month, day, 0, minute, second, calendar=calendar)
    except ValueError:
        return None
    return date + timedelta(hours=hour) + time_of_day if hour <= 24 else None


def _matches_yymmdd_format(values: Floats) -> bool:
    strings = pd.Series(values.astype(np.int64)).astype(str).str.zfill(6)
    return bool(pd.to_datetime(strings, format="%y%m%d", errors="coerce").notna().all())


def _parse_numeric_dates(values: Floats, calendar: str) -> np.ndarray | None:
    """Return the dates that the digits of `values` encode, or None if `values` are ordinary numbers."""
    dates = [_parse_numeric_date(value, calendar) for value in values.tolist()]
    invalid_values = [value for value, date in zip(values, dates, strict=True) if date is None]
    if not invalid_values:
        return _convert_to_xarray_dates(dates, calendar)
    steps = np.diff(np.unique(values))
    if len(steps) and steps.max() > 1.5 * steps.min():
        if 2 * len(invalid_values) < len(values):
            raise ValueError(
                f"most values are numeric dates such as YYYYMMDD, but {invalid_values[0]:.0f} is not a valid "
                "date"
            )
        if values.min() > 10_000 and _matches_yymmdd_format(values):
            raise ValueError(f"{values[0]:.0f} matches YYMMDD, which has no century: use a four-digit year")
    return None


def _matches_dotted_month_format(values: Floats) -> bool:
    """Return whether all `values` have the form YYYY.MM. Decimal years have other fractional parts."""
    digits = np.round(100 * values)
    is_month = (digits % 100 >= 1) & (digits % 100 <= 12) & np.isin(digits // 100, _NUMERIC_DATE_YEARS)
    return bool((is_month & (np.abs(100 * values - digits) < 0.02)).all())


def _parse_date_strings(strings: pd.Series) -> np.ndarray:
    """Return `strings` as UTC datetimes, and reject an ambiguous order of day and month."""
    strings = strings.str.replace(r"(?<=\d)_(?=\d\d:)", " ", regex=True)  # WRF's date-time separator
    # Spreadsheets omit the time of day at midnight.
    times_of_day = strings.str.extract(f"({_TIME_OF_DAY_PATTERN})")[0]
    if times_of_day.notna().any():
        midnight = re.sub(
            r"^[^+-]*", lambda match: re.sub(r"\d", "0", match[0]), times_of_day.dropna().iloc[0]
        )
        strings = strings.where(times_of_day.notna(), strings + re.sub(r"0+(:.*)[AP]M", r"12\1AM", midnight))
    day_first_options = (False,) if re.match(r"\d{4}", strings[0]) else (False, True)
    is_iso = strings.str.match(r"\d{4}-\d\d").all()
    with warnings.catch_warnings(action="ignore"):
        candidates = [
            pd.to_datetime(
                strings, dayfirst=day_first, format="ISO8601" if is_iso else None, errors="coerce", utc=True
            )
            for day_first in day_first_options
        ]
    valid_candidates = [dates for dates in candidates if dates.notna().all()]
    if not valid_candidates:
        raise ValueError(
            f"{strings[candidates[0].isna()].iloc[0]!r} is not a date in the format of the other values: "
            "use YYYY-MM-DD"
        )
    if valid_candidates[0].dt.year.min() == 1:
        raise ValueError(f"{strings.iloc[0]!r} has no four-digit year: use YYYY-MM-DD or YYYY-MM")
    if not valid_candidates[0].equals(valid_candidates[-1]):
        raise ValueError(
            f"the order of day and month is ambiguous in dates such as {strings.iloc[-1]!r}: use YYYY-MM-DD"
        )
    return valid_candidates[0].dt.tz_localize(None).to_numpy()


def decode_dates(coordinate: xr.DataArray) -> xr.Variable:
    """Return `coordinate` with CF offsets, numeric dates and date strings decoded to datetimes.

    Numbers that encode no dates are returned unchanged.
    """
    variable = coordinate.variable.to_base_variable()
    values = np.atleast_1d(variable.to_numpy())
    if pd.isna(values).any() or (values.dtype.kind == "f" and np.isinf(values).any()):
        raise ValueError(f"coordinate {coordinate.name} has missing or infinite values")
    if contains_dates(values) or values.dtype.kind == "m":
        return variable
    attributes = dict(variable.attrs)
    units = str(attributes.pop("units", ""))
    calendar = str(attributes.pop("calendar", "standard")).lower()
    encoding = {"calendar": calendar}
    dates: np.ndarray | None = None
    try:
        if values.dtype.kind not in "iuf":
            dates = _parse_date_strings(pd.Series(values.astype(str)))
        elif match := _CF_TIME_UNITS_PATTERN.match(units):
            if calendar != "none":
                dates, encoding["units"] = _decode_offsets(values, match[1], match[2], calendar)
            else:
                return xr.Variable(variable.dims, variable.data, attributes | {"units": match[1]})
        elif _matches_dotted_month_format(values.astype(float)) and not compute_conversion_factor(
            units, "second"
        ):
            dates = _parse_numeric_dates(np.round(100 * values.astype(float)), calendar)
        elif values.min() > 10_000 and not compute_conversion_factor(units, "second"):
            dates = _parse_numeric_dates(values.astype(float), calendar)
    except (ValueError, OverflowError) as error:
        # Drop xarray's hint about `open_dataset` arguments, which the caller cannot pass.
        cause = str(error).split(" Try opening")[0]
        raise ValueError(f"cannot decode time coordinate {coordinate.name}: {cause}") from None
    if dates is None:
        return variable
    return xr.Variable(variable.dims, dates.reshape(variable.shape), attributes, encoding)
