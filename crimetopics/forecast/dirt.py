"""Faults that show only across many rows: thin months, heaps and renamed categories."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crimetopics.errors import some
from crimetopics.forecast.categories import Change, category_changes
from crimetopics.forecast.periods import MONTH, NEVER_EMPTY, build_calendar
from crimetopics.forecast.record import has_times, resolution
from crimetopics.forecast.rows import Rows

# A month is thin below this share of the median of the months this far either side.
_THIN, _MONTHS_AROUND = 0.6, 6
# A default point has this many incidents, this share of all, and this many times those of the
# place that ranks so high. A busy address has rivals; a geocoder's fallback has none.
_PILE, _PILE_SHARE, _PILE_RATIO, _RIVAL = 30, 0.005, 5, 5
# So many incidents at midnight, such a share and so many times a busy hour's, make a heap.
_HEAP, _HEAP_SHARE, _HEAP_RATIO = 20, 0.02, 2


@dataclass(frozen=True)
class Dirt:
    """`thin_periods` maps a month to its incidents and those usual then.

    `midnight_share` is that of the chosen categories' rows, if far too many are timed then.
    """

    thin_periods: dict[str, dict[str, int]]
    default_points: list[dict[str, float]]
    category_changes: list[Change]
    midnight_share: float | None

    @classmethod
    def of(cls, rows: Rows) -> Self:
        """Look through the rows of all categories."""
        changes = category_changes(rows.monthly)
        return cls(_thin_months(rows), _default_points(rows), changes, _midnight_share(rows))

    def describe(self) -> dict[str, Any]:
        """As plain JSON."""
        return asdict(self)

    def cautions(self) -> Iterator[str]:
        """Each finding as a warning's text."""
        if thin := self.thin_periods:
            listed = [
                f"{name} ({n['incidents']:,} of a usual {n['usual']:,})" for name, n in thin.items()
            ]
            yield (
                f"few incidents are located in {some(listed)}. If a month is incomplete, export "
                "it again, or leave it out with --since or --until."
            )
        for point in self.default_points:
            place = f"{point['longitude']:.6f},{point['latitude']:.6f}"
            yield (
                f"{point['incidents']:,} incidents ({point['share']:.1%}) share one location, far "
                "more than any other. If it is a geocoder's default point or a police station, "
                f"leave it out with --exclude-point={place}"
            )
        if self.category_changes:
            changes = [
                f"in {change.month} "
                + " and ".join(
                    f"{some([f'{name!r}' for name in names])} {verb}"
                    for names, verb in ((change.ended, "ended"), (change.began, "began"))
                    if names
                )
                for change in self.category_changes
            ]
            yield (
                f"the categories change over time: {some(changes, between='; ')}. Pool a renamed "
                "category by repeating --category, or start later with --since."
            )
        if self.midnight_share:
            yield (
                f"{self.midnight_share:.0%} of the incidents are timed at midnight, far more than "
                "at any other hour. Their times are probably unknown, so counts by hour and any "
                "--hours that take in midnight are too high there, and too low elsewhere."
            )


def _midnight_share(rows: Rows) -> float | None:
    clock = rows.times[rows.in_category] + rows.shift.offset
    if not has_times(clock):
        return None
    # Times are often rounded to the hour, so midnight is set against the other hours' strokes.
    strokes = np.bincount(clock.hour[clock.minute <= 1], minlength=24)
    heaped = strokes[0] >= max(_HEAP, _HEAP_SHARE * len(clock), _HEAP_RATIO * np.sort(strokes)[-4])
    return float(strokes[0] / len(clock)) if heaped else None


def _thin_months(rows: Rows) -> dict[str, dict[str, int]]:
    if resolution(rows.times, rows.provenance) == "week":
        return {}
    calendar = build_calendar(rows.times + rows.shift.offset, MONTH, rows.provenance)
    return thin_among(
        rows.monthly.sum(axis=1).reindex(calendar.periods[calendar.whole], fill_value=0)
    )


def thin_among(totals: "pd.Series[int]") -> dict[str, dict[str, int]]:
    """The whole months that have far fewer incidents than those around them."""
    usual = totals.rolling(2 * _MONTHS_AROUND + 1, min_periods=1, center=True).median()
    beyond_chance = totals < usual - 4 * usual**0.5
    thin = totals.index[(totals < _THIN * usual) & (usual >= NEVER_EMPTY) & beyond_chance]
    return {
        str(month): {"incidents": int(totals[month]), "usual": int(usual[month])} for month in thin
    }


def _default_points(rows: Rows) -> list[dict[str, float]]:
    sizes: pd.Series[int] = rows.table.groupby(["longitude", "latitude"])["count"].sum()
    top, total = sizes.nlargest(_RIVAL), sizes.sum()
    if len(top) < _RIVAL:
        return []
    piles = top[top >= max(_PILE, _PILE_SHARE * total, _PILE_RATIO * top.iloc[-1])]
    return [
        {"longitude": x, "latitude": y, "incidents": int(size), "share": float(size / total)}
        for (x, y), size in zip(np.array([*piles.index]).tolist(), piles, strict=True)
    ]
