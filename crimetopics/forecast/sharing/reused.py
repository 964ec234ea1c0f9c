"""Recognise a full run's layer that comes back as the user's own cells, boundary or areas.

Its edges may follow the incidents, and its columns give their counts.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from contextlib import suppress
from warnings import catch_warnings

from crimetopics.cells.mesh import Mesh
from crimetopics.errors import InputError
from crimetopics.incidents.layers import read_layer


def _holds_a_full_run(columns: Iterable[Hashable]) -> bool:
    """Whether a layer with these columns holds a forecast or topics not made to be shared."""
    # Each time that cells are used again, their columns make way with another underscore.
    names = Counter(str(name).rstrip("_") for name in columns)
    forecasts = min(names["expected"], names["data_end"] + names["hotspot_expected"])
    return forecasts + names["excess_1"] > names["pooled"] + names["hidden"]


def is_reused(mesh: Mesh) -> bool:
    """Whether these cells were taken from a full run's layer."""
    return mesh.attributes is not None and _holds_a_full_run(mesh.attributes.columns)


def follows_incidents(mesh: Mesh, boundary: str | None) -> bool:
    """Whether the study area may have been drawn around incidents, by this run or an earlier."""
    if not boundary or is_reused(mesh):
        return True
    with suppress(InputError), catch_warnings(action="ignore"):
        return _holds_a_full_run(read_layer(boundary, "the boundary").columns)
    return False


def check_not_reused(columns: Iterable[Hashable], label: str) -> None:
    """Refuse a layer that shareable output would copy as it is, if it is a full run's."""
    if _holds_a_full_run(columns):
        raise InputError(
            f"{label}: this layer comes from a run that is not shareable, and could give its "
            "incidents away. Give your own original file, or leave out --shareable."
        )
