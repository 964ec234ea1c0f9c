"""A hotspot's patrol hours, as a page shows them."""

from collections import defaultdict

import pandas as pd

from crimetopics.incidents.periods import WEEKDAYS
from crimetopics.report.html.document import Record

_DASH = "\N{EN DASH}"


def patrols(schedule: pd.DataFrame | None) -> dict[object, Record]:
    """By `hotspot_id`: the blocks of each of the `days`, and all of them in a line of `words`."""
    found: dict[object, Record] = {}
    for hotspot, own in () if schedule is None else schedule.groupby("hotspot_id"):
        days: dict[str, list[str]] = {day: [] for day in WEEKDAYS}
        for day, start, end in own[["day", "from_hour", "to_hour"]].to_numpy():
            days[day].append(f"{start:02}{_DASH}{end:02}")
        alike = defaultdict[str, list[str]](list)
        for day, blocks in days.items():
            alike[", ".join(blocks)].append(day.title())
        found[hotspot] = {
            "days": days,
            "words": "; ".join(f"{', '.join(on)} {hours}" for hours, on in alike.items() if hours),
            "hours": int((own["to_hour"] - own["from_hour"]).sum()),
            "expected": own["expected"].sum(),
        }
    return found
