"""Write the chains' draws as ArviZ stores them: a netCDF file with the group "posterior"."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from threading import Lock

import netCDF4
import numpy as np

from crimetopics.arrays import Floats

_AXES = "chain", "draw"
# In bytes. netCDF allows 256, which leaves room for a number.
_LONGEST_NAME = 240
# The netCDF library is not safe for threads, and a batch's worker may have several.
_ONE_AT_A_TIME = Lock()


def write_draws(traces: Mapping[str, Floats], path: Path) -> None:
    """Write each quantity's draws[chain, draw], for `arviz.from_netcdf`."""
    # The library takes some paths for addresses, and names no cause when it cannot write.
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            with netCDF4.Dataset(scratch := Path(folder, "draws.nc"), "w") as file:
                _fill(file.createGroup("posterior"), traces)
        except RuntimeError as error:
            raise OSError(f"{scratch}: {error}") from error
        shutil.copyfile(scratch, path)


def _fill(group: netCDF4.Group, traces: Mapping[str, Floats]) -> None:
    group.setncattr("inference_library", "crimetopics")
    shape = next((draws.shape for draws in traces.values()), (0, 0))
    for axis, size in zip(_AXES, shape, strict=True):
        group.createDimension(axis, size)
        group.createVariable(axis, np.int64, (axis,))[:] = np.arange(size)
    for number, (name, draws) in enumerate(traces.items(), 1):
        cut = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
        variable = name if cut == name else f"{cut}_{number}"
        group.createVariable(variable, draws.dtype, _AXES)[:] = draws
