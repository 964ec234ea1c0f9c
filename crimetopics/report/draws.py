"""Write the chains' draws as ArviZ stores them: a netCDF file with the group "posterior"."""

import io
from collections.abc import Mapping
from pathlib import Path

import h5netcdf
import numpy as np

from crimetopics.arrays import Floats

_AXES = "chain", "draw"


def write_draws(traces: Mapping[str, Floats], path: Path) -> None:
    """Write each quantity's draws[chain, draw], for `arviz.from_netcdf`."""
    # HDF5 does not survive a full disk cleanly, so it writes to memory.
    content = io.BytesIO()
    with h5netcdf.File(content, "w") as file:
        group = file.create_group("posterior")
        group.attrs["inference_library"] = "crimetopics"
        shape = next((draws.shape for draws in traces.values()), (0, 0))
        for axis, size in zip(_AXES, shape, strict=True):
            group.dimensions[axis] = size
            group.create_variable(axis, (axis,), data=np.arange(size))
        for name, draws in traces.items():
            group.create_variable(name, _AXES, data=draws)
    path.write_bytes(content.getvalue())
