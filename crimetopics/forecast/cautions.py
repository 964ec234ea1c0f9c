"""What a reader should know about the data before trusting a forecast made from it."""

import re
from collections.abc import Iterator

import numpy as np

from crimetopics.forecast.history import History
from crimetopics.forecast.periods import Calendar
from crimetopics.incidents.provenance import Provenance

_FEW_PERIODS, _FEW_INCIDENTS = 12, 100
_MANY_STRAYS, _MANY_OUTSIDE = 0.02, 0.5
_MOST_PLACES_A_ROW = 0.8
_MASKED_ADDRESS = r"(?i)^on or near|^\d+xx\b|^\d+ (?:block|blk)\b"
_FOUND_BY_PATROLS = re.compile(
    r"drug|narcotic|cannabis|marijuana|weapons|weapon (?:violation|law|offen|possession)|"
    r"offensive weapon|possession of|concealed carry|prostitution|soliciting|liquor law|\bdui\b",
    re.IGNORECASE,
)


def cautions(history: History) -> Iterator[str]:
    """Each weakness of the data, as a warning's text."""
    totals = history.totals[history.calendar.observed]
    yield from calendar_cautions(history.calendar)
    if len(totals) < _FEW_PERIODS or totals.sum() < _FEW_INCIDENTS:
        yield (
            f"the forecast rests on only {totals.sum():,} incidents in {len(totals)} "
            f"{history.calendar.unit.name}s. More data would make it steadier."
        )
    yield from place_cautions(history.provenance)
    yield from _cautions_of_use(history)


def looks_anonymised(history: History) -> bool:
    """Whether the places were moved before publication, as far as the file shows."""
    streets = history.details.names.get("street")
    if streets is not None and 2 * streets.str.contains(_MASKED_ADDRESS).sum() > streets.count():
        return True
    # data.police.uk gives only the month, and snaps each incident to one of a list of points.
    others = sum(counts.sum() for counts in history.others.values())
    snapped = len(history.places) < _MOST_PLACES_A_ROW * (history.totals.sum() + others)
    return bool(snapped) and history.provenance.columns.get("time", "").lower() == "month"


def _cautions_of_use(history: History) -> Iterator[str]:
    if found := [name for name in history.categories if _FOUND_BY_PATROLS.search(name)]:
        yield (
            f"patrols themselves discover most incidents of {' and '.join(found)}, so these show "
            "where officers have looked. Sending officers back there will seem to confirm the map. "
            + ("Leave them out with --category." * (len(found) < len(history.categories)))
        ).strip()
    if looks_anonymised(history):
        yield (
            "the locations look anonymised: each was moved to a nearby street or block. Read a "
            "hotspot as a few streets, never as an address."
        )


def calendar_cautions(calendar: Calendar) -> Iterator[str]:
    """Missing periods, and an unfinished last one."""
    if len(missing := np.flatnonzero(~calendar.observed)):
        runs = np.split(
            calendar.labels.to_numpy()[missing], np.flatnonzero(np.diff(missing) > 1) + 1
        )
        gaps = ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
        yield f"no located rows in {gaps}: treated as missing, not as free of crime."
    if calendar.observed[-1] and not calendar.whole[-1]:
        full = calendar.unit.days_in(calendar.periods[-1:])[0]
        yield (
            f"the last {calendar.unit.name}, {calendar.labels[-1]}, is unfinished: the data covers "
            f"{calendar.days[-1]:.3g} of {full:g} days. It counts for that time only."
        )


def place_cautions(provenance: Provenance) -> Iterator[str]:
    """Many rows outside the study area, or any with stray dates or swapped axes."""
    dropped = provenance.dropped
    inside = provenance.rows - sum(dropped.values())
    inside += dropped.get("other_category", 0) + dropped.get("other_time", 0)
    if dated := dropped.get("stray_date"):
        months = sorted(m for m, why in provenance.dropped_by_period.items() if "stray_date" in why)
        yield (
            f"{dated:,} rows are dated in nearly empty months before or after the rest (from "
            f"{months[0]} to {months[-1]}), and were set aside."
        )
    if swapped := dropped.get("swapped_axes"):
        yield f"{swapped:,} rows have longitude and latitude swapped, and were set aside."
    if (strays := dropped.get("stray", 0)) > _MANY_STRAYS * (strays + inside):
        yield f"{strays:,} rows lie far from the rest and were set aside. --boundary can keep them."
    areas = {"outside_boundary": provenance.boundary, "outside_cells": "the cells"}
    for reason, area in areas.items():
        if (outside := dropped.get(reason, 0)) > _MANY_OUTSIDE * (outside + inside):
            yield f"most incidents ({outside:,}) lie outside {area}. Is it the right area?"
