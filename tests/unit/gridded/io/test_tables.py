"""Text tables in common formats yield the same grid, or an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from support.gridded_files import (
    SAMPLE_ARRAY,
    SAMPLE_TABLE,
    SAMPLE_VALUES,
    compute_screened_values,
    format_csv,
    read_grid,
)

TEXT_BY_FORMAT = {
    "default": format_csv(),
    "semicolons and decimal commas": format_csv(sep=";", decimal=","),
    "tabs, BOM and CRLF": "\ufeff" + format_csv(sep="\t", lineterminator="\r\n"),
    "spaces": format_csv(sep=" ", na_rep="NA"),
    "title and empty rows": "Rain, by day\n\n" + format_csv().replace("\n", "\n,,,\n\n"),
    "alternative column names": format_csv(
        SAMPLE_TABLE.rename(columns={"time": "Date", "x": " LON", "y": "Lat", "value": "Rain"})
    ),
    "shuffled and duplicated rows": format_csv(
        pd.concat([SAMPLE_TABLE, SAMPLE_TABLE[:9]]).sample(frac=1, random_state=0)
    ),
    "omitted rows": format_csv(SAMPLE_TABLE.dropna()[["value", "y", "x", "time"]]),
    "fill value": format_csv(na_rep="-9999"),
    "day first": format_csv(date_format="%d/%m/%Y"),
    "month first": format_csv(date_format="%m/%d/%Y"),
    "month names": format_csv(date_format="%d %b %Y"),
    "compact dates": format_csv(date_format="%Y%m%d"),
    "ordinal dates": format_csv(date_format="%Y%j"),
    "units row": format_csv().replace("\n", "\nUTC,km,km,mm\n", 1),
    "geographic and projected coordinates": format_csv(
        SAMPLE_TABLE.rename(columns={"x": "longitude", "y": "latitude"}).assign(
            easting=SAMPLE_TABLE.x**2, northing=SAMPLE_TABLE.y**2
        )
    ),
    "index column": SAMPLE_TABLE.to_csv(),
}


@pytest.mark.parametrize("format_name", TEXT_BY_FORMAT)
def test_table_formats_yield_same_grid(format_name, tmp_path):
    (tmp_path / "data.csv").write_text(TEXT_BY_FORMAT[format_name], encoding="utf-8", newline="")
    grid = read_grid(tmp_path / "data.csv")
    np.testing.assert_array_equal(compute_screened_values(grid), SAMPLE_VALUES)
    assert [axis.step for axis in grid.axes] == [1, 0.5, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            format_csv(
                SAMPLE_TABLE.assign(time=SAMPLE_TABLE.time - pd.Timedelta(days=9)), date_format="%d/%m/%Y"
            ),
            "order of day and month is ambiguous",
        ),
        (format_csv() + "2020-01-11,0.5,0,1.0\n", "two rows have conflicting values"),
        (format_csv() + "2020-01-15,0.5,0,heavy\n", "value must contain finite numbers, got 'heavy'"),
        (format_csv(SAMPLE_TABLE.replace({"x": {1.5: 1.7}})), "x is not evenly spaced"),
        (
            format_csv(SAMPLE_TABLE.rename(columns={"value": "rain"}).assign(snow=SAMPLE_TABLE.y)),
            r"multiple variables \(rain, snow\): select one",
        ),
        (format_csv(SAMPLE_TABLE.assign(value="1,250")), "decimal or a thousands separator"),
        (
            format_csv(SAMPLE_TABLE.assign(time=SAMPLE_TABLE.time.dt.day.map("Jan-{}".format))),
            "use YYYY-MM-DD",
        ),
        (format_csv()[:-8], "truncated"),
        (format_csv(header=False), "no header row"),
    ],
)
def test_ambiguous_or_invalid_table_is_rejected(text, message, tmp_path):
    (tmp_path / "data.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_grid(tmp_path / "data.csv")


@pytest.mark.parametrize("seed", range(25))
def test_corrupt_table_is_read_or_raises_descriptive_error(seed, tmp_path):
    generator = np.random.default_rng(seed)
    content = bytearray(format_csv().encode())
    for index in generator.integers(len(content), size=1 + seed % 3):
        content[index] = generator.choice(list(b'\n,;"-x 9.\xff'))
    (tmp_path / "data.csv").write_bytes(content)
    try:
        array_or_message = read_grid(tmp_path / "data.csv").template
    except ValueError as error:
        array_or_message = str(error)
    if isinstance(array_or_message, str):
        assert any(name in array_or_message for name in ("data.csv", "time ", "x ", "y "))
    else:
        assert np.isin(SAMPLE_VALUES, array_or_message).sum() >= SAMPLE_VALUES.size - 7


@pytest.mark.parametrize(("frequency", "time_format"), [("10min", "%H%M"), ("6h", "%H"), ("6h", "%H:%M")])
def test_date_and_time_columns_are_combined(frequency, time_format, tmp_path):
    times = pd.date_range(end="2020-01-14", periods=4, freq=frequency)
    table = SAMPLE_ARRAY.assign_coords(time=times).to_dataframe().reset_index()
    (tmp_path / "data.csv").write_text(
        format_csv(table.assign(date=table.time.dt.date, time=table.time.dt.strftime(time_format)))
    )
    np.testing.assert_array_equal(read_grid(tmp_path / "data.csv").axes[0].file_coordinates, times)
