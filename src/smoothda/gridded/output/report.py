"""The parameter table and the text summary of a fit."""

import pandas as pd
import xarray as xr

from smoothda.mcmc.diagnostics import summarise

_ATTRIBUTE_LABELS = {
    "set_aside": "Excluded values",
    "geometry": "Grid",
    "transform": "Transform",
    "pattern": "Fixed pattern",
    "cycle": "Cycle",
}


def build_parameter_table(result: xr.DataTree) -> pd.DataFrame:
    """Return a row per parameter, with its posterior summary, diagnostics, units and note."""
    table = summarise(result).drop(columns=["chains", "draws"]).rename_axis("quantity")
    # The units come from the input file. Brackets prevent a spreadsheet from evaluating them as a formula.
    table["units"] = [f"[{result['posterior'][name].units or 1}]" for name in table.index]
    table["note"] = table.pop("note")
    return table


def format_summary(result: xr.DataTree) -> str:
    """Return the selected model, the parameter table, the validation scores and any warnings, as text."""
    parameter_table = build_parameter_table(result).round({"rhat": 3, "ess_bulk": 0, "ess_tail": 0})
    score_table = result["check"].to_dataset().to_dataframe()
    lines = [f"{label}: {result.attrs[name]}" for name, label in _ATTRIBUTE_LABELS.items()]
    lines += ["", parameter_table.to_string(float_format="{:.5g}".format, index_names=False), ""]
    lines += ["Scores on held-out values, in the units of the data, and coverage of the 90% intervals:"]
    lines += [score_table.to_string(float_format="{:.3g}".format, na_rep="", index=False)]
    if result.attrs["doubts"]:
        lines += [f"DOUBT this fit: {result.attrs['doubts']}."]
    return "\n".join(line.rstrip() for line in "\n".join(lines).splitlines())
