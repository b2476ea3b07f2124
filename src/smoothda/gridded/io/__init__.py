"""Reading of netCDF files and text tables."""
