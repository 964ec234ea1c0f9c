"""What a reader should know about the data before trusting a forecast made from it."""

from collections.abc import Iterator

import numpy as np

from crimetopics.arrays import Bools
from crimetopics.forecast.history import History
from crimetopics.forecast.periods import MONTH, NEVER_EMPTY, Calendar, days_in
from crimetopics.forecast.window import eve

_FEW_PERIODS, _FEW_INCIDENTS = 12, 100
_MANY_STRAYS, _MANY_OUTSIDE = 0.02, 0.5


def cautions(history: History) -> Iterator[str]:
    """Each weakness of the data, as a warning's text."""
    calendar, unit = history.calendar, history.calendar.unit
    observed, last = calendar.observed, calendar.periods[-1]
    totals = history.totals[observed]
    if not observed.all():
        gaps = spans(calendar, ~observed)
        yield f"no located rows in {gaps}: treated as missing, not as free of crime."
    if len(totals) < _FEW_PERIODS or totals.sum() < _FEW_INCIDENTS:
        yield (
            f"the forecast rests on only {totals.sum():,} incidents in {len(totals)} {unit.name}s. "
            "More data would make it steadier."
        )
    typical = np.median(totals[-_FEW_PERIODS:])
    if observed[-1] and not calendar.whole[-1]:
        yield (
            f"the last {unit.name}, {unit.label(last)}, is unfinished: the data covers "
            f"{calendar.days[-1]:.3g} of {days_in(calendar.periods[-1:])[0]:g} days. "
            "It counts for that time only."
        )
    elif unit is MONTH and typical >= NEVER_EMPTY and totals[-1] < typical / 3:
        yield (
            f"the last month, {last}, has {totals[-1]:,} incidents where {typical:,.0f} are "
            f"usual. If it is incomplete or misdated, leave it out with --until {eve(last)}."
        )

    dropped = history.provenance.dropped
    inside = totals.sum() + dropped.get("other_category", 0)
    if (strays := dropped.get("stray", 0)) > _MANY_STRAYS * (strays + inside):
        yield f"{strays:,} rows lie far from the rest and were set aside. --boundary can keep them."
    areas = {"outside_boundary": history.provenance.boundary, "outside_cells": "the cells"}
    for reason, area in areas.items():
        if (outside := dropped.get(reason, 0)) > _MANY_OUTSIDE * (outside + inside):
            yield f"most incidents ({outside:,}) lie outside {area}. Is it the right area?"


def spans(calendar: Calendar, which: Bools) -> str:
    """Some of the periods, in the form "2019-07, 2020-01 to 2020-04"."""
    breaks = np.flatnonzero(np.diff(np.flatnonzero(which)) > 1) + 1
    runs = np.split(calendar.labels[which].to_numpy(), breaks)
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
