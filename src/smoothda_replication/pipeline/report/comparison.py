"""Compare a summary, table or figure with a reference. An empty description means that they agree."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.image import imread

from smoothda import results

#: Relative to the root mean square of an array in a summary, or to the number itself in a table.
RELATIVE_TOLERANCE = 1e-3
_TABLE_ABSOLUTE_TOLERANCE = 1e-6
_PIXEL_TOLERANCE = 0.5  # root mean square difference, out of 255


def compute_relative_error(actual: np.ndarray, reference: np.ndarray) -> float:
    """Return the largest error over the reference's RMS, or infinity if shapes, text or NaNs differ."""
    if actual.shape != reference.shape:
        return np.inf
    if actual.dtype.kind not in "fi" or reference.dtype.kind not in "fi":
        return 0.0 if np.array_equal(actual.astype(str), reference.astype(str)) else np.inf
    is_finite = np.isfinite(reference)
    if not np.array_equal(actual[~is_finite], reference[~is_finite], equal_nan=True):
        return np.inf
    if not np.isfinite(actual[is_finite]).all():
        return np.inf
    if not is_finite.any():
        return 0.0
    scale = np.sqrt(np.mean(reference[is_finite].astype(float) ** 2))
    return float(np.abs(actual[is_finite] - reference[is_finite]).max() / max(scale, np.finfo(float).tiny))


def _load_arrays(path: Path) -> dict[str, np.ndarray]:
    nodes = results.load(path).subtree
    return {
        f"{node.name}/{name}": array.to_numpy() for node in nodes for name, array in node.variables.items()
    }


def compute_summary_errors(actual_file: Path, reference_file: Path) -> dict[str, float]:
    """Return the relative error of each array, which is infinite if only one of the files has it."""
    actual, reference = _load_arrays(actual_file), _load_arrays(reference_file)
    common_names = actual.keys() & reference.keys()
    return {
        name: compute_relative_error(actual[name], reference[name]) if name in common_names else np.inf
        for name in actual | reference
    }


def _describe_summary_difference(actual_file: Path, reference_file: Path) -> str:
    name, error = max(compute_summary_errors(actual_file, reference_file).items(), key=lambda item: item[1])
    if error <= RELATIVE_TOLERANCE:
        return ""
    if np.isinf(error):
        return f"{name} differs in shape, text or missing values"
    return f"{name} differs by {error:.2%} of its RMS"


def describe_table_difference(actual: pd.DataFrame, reference: pd.DataFrame) -> str:
    if list(actual.columns) != list(reference.columns):
        return f"has the columns {list(actual.columns)}, expected {list(reference.columns)}"
    if len(actual) != len(reference):
        return f"has {len(actual)} rows, expected {len(reference)}"
    for name in actual.columns:
        column, expected = actual[name], reference[name]
        if column.dtype.kind in "fi" and expected.dtype.kind in "fi":
            is_equal = np.isclose(
                column, expected, rtol=RELATIVE_TOLERANCE, atol=_TABLE_ABSOLUTE_TOLERANCE, equal_nan=True
            )
        else:
            is_equal = (column.fillna("").astype(str) == expected.fillna("").astype(str)).to_numpy()
        if not is_equal.all():
            row = int(np.argmin(is_equal))
            return (
                f"{name} in row {row + 1} is {column.iloc[row]}, expected {expected.iloc[row]} "
                f"({np.sum(~is_equal)} values of that column differ)"
            )
    return ""


def _describe_figure_difference(actual_file: Path, reference_file: Path) -> str:
    actual, reference = imread(actual_file), imread(reference_file)
    if actual.shape != reference.shape:
        return f"has the shape {actual.shape}, expected {reference.shape}"
    error = 255 * np.sqrt(np.mean((actual - reference)[..., :3] ** 2))
    return f"pixels differ by {error:.1f} of 255" if error > _PIXEL_TOLERANCE else ""


def describe_file_difference(actual_file: Path, reference_file: Path) -> str:
    """Return how a netCDF, CSV or PNG file differs from `reference_file`."""
    if not reference_file.exists():
        return "is not committed"
    if actual_file.read_bytes() == reference_file.read_bytes():
        return ""
    match actual_file.suffix:
        case ".csv":
            return describe_table_difference(pd.read_csv(actual_file), pd.read_csv(reference_file))
        case ".nc":
            return _describe_summary_difference(actual_file, reference_file)
        case _:
            return _describe_figure_difference(actual_file, reference_file)
