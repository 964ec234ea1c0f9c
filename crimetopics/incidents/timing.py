"""Settle what only all the files together show of their times: the order of day and month."""

from collections.abc import Sequence

from crimetopics.errors import warn
from crimetopics.incidents.columns.sample import heading_key
from crimetopics.incidents.columns.when import promises_months
from crimetopics.incidents.files import File
from crimetopics.incidents.layout import Layout
from crimetopics.incidents.parsing.clocks import Times
from crimetopics.incidents.parsing.order import is_day_first
from crimetopics.incidents.provenance import Provenance


def settle_times(
    files: Sequence[File], layout: Layout, provenance: Provenance
) -> list[dict[str, Times]]:
    """Each file's columns of local times."""
    settled = []
    for file in files:
        heading, stamps = file.headings["time"], file.stamps
        key = heading_key(heading)
        others = (f.stamps.evidence for f in files if heading_key(f.headings["time"]) == key)
        where = f'{file.label}: the column "{heading}"'
        day_first = is_day_first(stamps.evidence, others, where, promises_months(heading))
        settled.append({"time": stamps.day_first if day_first else stamps.month_first})
    zones = set().union(*(file.stamps.zones for file in files))
    if layout.time_zone is None and "utc" in zones and "other" not in zones:
        warn(
            f"{provenance.inputs} gives its times in UTC, and they were kept so. For local "
            "times, give --time-zone with a name such as America/Chicago.",
            provenance.warnings,
        )
    if layout.time_zone is not None and layout.written_zone is None and zones == {"none"}:
        warn(
            f"the times of {provenance.inputs} carry no zone, so they were taken as local. If "
            f'they are in UTC, give --time-zone "UTC to {layout.time_zone}".',
            provenance.warnings,
        )
    return settled
