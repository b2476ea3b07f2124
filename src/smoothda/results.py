"""Result files: versioned netCDF groups that xarray and ArviZ can open."""

import errno
from pathlib import Path

import xarray as xr

from smoothda import __version__
from smoothda._utils.arrays import MIB
from smoothda._utils.files import write_atomically

FORMAT_VERSION = 1


def get_version_attributes() -> dict[str, int | str]:
    """Return the attributes that identify a smoothda result: the format and package versions."""
    return {"smoothda_format": FORMAT_VERSION, "smoothda_version": __version__}


def save(result: xr.DataTree, path: str | Path, overwrite: bool = False) -> None:
    """Write a result as netCDF, atomically: a failed write leaves no partial file.

    Parameters
    ----------
    result : xarray.DataTree
        The return value of `sample`, `posterior` or `fit`.
    path : str or Path
        The output file.
    overwrite : bool
        Whether to replace an existing file.
    """
    if Path(path).exists() and not overwrite:
        raise FileExistsError(f"{path} exists: pass overwrite=True to replace it")
    result = result.copy()
    result.attrs = get_version_attributes() | result.attrs
    with write_atomically(Path(path)) as temporary_path:
        try:
            result.to_netcdf(temporary_path, engine="netcdf4")
        except (RuntimeError, OSError) as error:
            # netCDF reports a full disk as a generic error. A direct write raises the specific errno.
            with temporary_path.open("ab") as file:
                file.write(bytes(MIB))
            raise OSError(errno.EIO, str(error)) from error


def load(path: str | Path) -> xr.DataTree:
    """Read a result of this or any earlier release.

    Parameters
    ----------
    path : str or Path
        A file that `save` or `smoothda fit` wrote.

    Returns
    -------
    xarray.DataTree
        The complete result, loaded into memory.
    """
    result = xr.load_datatree(path, engine="netcdf4", decode_times=False, decode_timedelta=False)
    version = result.attrs.get("smoothda_format")
    if version is None:
        raise ValueError(f"{path} is not a smoothda result: it has no smoothda_format attribute")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has smoothda_format {version}, but the latest supported format is {FORMAT_VERSION}: "
            "upgrade smoothda"
        )
    for node in result.subtree:
        # Parameter units such as "km / months since 2000-01-01" must not be decoded as times.
        if node.name != "posterior":
            node.dataset = xr.decode_cf(node.to_dataset(inherit=False), decode_timedelta=False)
    return result
