"""Find the zone of some incidents, and whether times that are marked as UTC really are.

Some portals put a Z on local times. Crime is low in the early morning wherever it is recorded, so
the true reading is the one that is quiet then.
"""

from crimetopics.errors import InputError
from crimetopics.incidents.provenance import Provenance

AS_WRITTEN = "as-written"
_PROBABLY = "probably "


def is_in_doubt(provenance: Provenance) -> bool:
    """Whether the times were taken to be in UTC only because they are marked so."""
    return str(provenance.reading.get("time_zone")).startswith(_PROBABLY)


def check_zone(provenance: Provenance) -> None:
    """Refuse times whose hours are in doubt, for a result that depends on them."""
    if is_in_doubt(provenance):
        zone = provenance.reading["time_zone"].removeprefix(_PROBABLY)
        raise InputError(
            f"{provenance.inputs} marks its times as UTC, but some portals do that to local times, "
            f"and its daily cycle does not show which these are. Give --time-zone {zone} if they "
            f"are in UTC, or --time-zone {AS_WRITTEN} if they are local."
        )
