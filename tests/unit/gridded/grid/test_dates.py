"""Decoding of time coordinates agrees with datetime and cftime."""

from datetime import datetime, timedelta, timezone

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from support.gridded_files import SAMPLE_ARRAY, format_csv, read_grid

from smoothda.gridded.grid.dates import add_months, decode_dates

CALENDARS = st.sampled_from(["standard", "julian", "noleap", "all_leap", "360_day"])
DATETIMES = st.datetimes(datetime(1700, 1, 1), datetime(2200, 1, 1))


def decode_values(values, **attributes):
    return decode_dates(xr.DataArray(values, name="time", attrs=attributes)).to_numpy()


def list_date_fields(dates):
    """Return (year, month, day, hour, minute, second) for each datetime, datetime64 or cftime date."""
    return [
        (pd.Timestamp(date) if isinstance(date, np.datetime64) else date).timetuple()[:6] for date in dates
    ]


@pytest.mark.parametrize(
    ("start", "frequency", "date_format", "expected_step"),
    [
        ("2020-01-30", "D", "%Y%m%d", (1, "day")),
        ("2020-12-30", "D", "%Y%j", (1, "day")),
        ("2020-11-01", "MS", "%Y%m", (1, "month")),
        ("2020-11-01", "MS", "%Y.%m", (1, "month")),
        ("2020-01-31 12:00", "6h", "%Y%m%d%H", (0.25, "day")),
    ],
)
def test_numeric_dates_are_evenly_spaced_across_month_and_year_boundaries(
    start, frequency, date_format, expected_step, tmp_path
):
    dates = pd.date_range(start, periods=4, freq=frequency)
    SAMPLE_ARRAY.assign_coords(time=dates.strftime(date_format).astype(float)).to_netcdf(tmp_path / "data.nc")
    time_axis = read_grid(tmp_path / "data.nc").axes[0]
    assert (time_axis.step, time_axis.unit) == expected_step
    np.testing.assert_array_equal(time_axis.file_coordinates, dates)


def test_date_without_time_of_day_is_midnight(tmp_path):
    times = pd.date_range("2020-01-01 12:00", periods=4, freq="6h")
    table = SAMPLE_ARRAY.assign_coords(time=times).to_dataframe().reset_index()
    (tmp_path / "data.csv").write_text(format_csv(table, date_format="%Y-%m-%d %H:%M").replace(" 00:00", ""))
    np.testing.assert_array_equal(read_grid(tmp_path / "data.csv").axes[0].file_coordinates, times)


@given(
    dates=st.lists(DATETIMES, min_size=1, max_size=4),
    date_format=st.sampled_from(
        ["%Y%m", "%Y.%m", "%Y%j", "%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"]
    ),
)
def test_numeric_dates_match_strptime(dates, date_format):
    strings = [date.strftime(date_format) for date in dates]
    expected = [datetime.strptime(string, date_format) for string in strings]
    assert list_date_fields(decode_values([float(string) for string in strings])) == list_date_fields(
        expected
    )


@given(dates=st.lists(DATETIMES, min_size=1, max_size=4), utc_offset_hours=st.integers(-12, 12))
def test_iso_strings_with_utc_offset_decode_to_utc(dates, utc_offset_hours):
    utc_offset = timedelta(hours=utc_offset_hours)
    strings = [date.replace(tzinfo=timezone(utc_offset)).isoformat(timespec="seconds") for date in dates]
    assert list_date_fields(decode_values(strings)) == list_date_fields(date - utc_offset for date in dates)


@given(date=DATETIMES, date_format=st.sampled_from(["%d/%m/%Y", "%m/%d/%Y"]))
def test_day_and_month_order_is_inferred_or_rejected_if_ambiguous(date, date_format):
    strings = [date.strftime(date_format)]
    if date.day <= 12 and date.day != date.month:
        with pytest.raises(ValueError, match="order of day and month is ambiguous"):
            decode_values(strings)
    else:
        assert list_date_fields(decode_values(strings)) == [(date.year, date.month, date.day, 0, 0, 0)]


@given(
    offsets=st.lists(st.integers(-5000, 5000), min_size=1, max_size=4),
    unit_and_seconds=st.sampled_from([("days", 86400), ("Hour", 3600), ("min", 60), ("weeks", 604800)]),
    calendar=CALENDARS,
)
def test_cf_offsets_match_cftime(offsets, unit_and_seconds, calendar):
    unit, seconds_per_unit = unit_and_seconds
    expected = cftime.num2date(
        seconds_per_unit * np.array(offsets), "seconds since 2000-02-28 06:00", calendar
    )
    actual = decode_values(offsets, units=f"{unit} since 2000-02-28 06:00", calendar=calendar)
    assert list_date_fields(actual) == list_date_fields(expected)


@given(
    year=st.integers(1800, 2100), month=st.integers(1, 12), day=st.integers(1, 31), shift=st.integers(-60, 60)
)
def test_add_months_matches_pandas_date_offset(year, month, day, shift):
    # The day is drawn separately, so that days 29 to 31, which need clamping, are frequent.
    date = pd.Timestamp(year, month, 1) + pd.DateOffset(day=day)
    expected = date + pd.DateOffset(months=shift)
    assert add_months(date, shift) == expected
    assert add_months(date, shift, at_month_end=True) == expected + pd.offsets.MonthEnd(0)
