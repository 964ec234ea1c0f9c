"""A finished review: what came to each hotspot, and the maps at equal area."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from crimetopics.forecast.reviewing.marking import ISSUED, Marked
from crimetopics.forecast.summaries import records
from crimetopics.incidents.sources import PathLike

_WHOLE = ("rank", "hotspot_id", "lower_90", "upper_90")
_ORDER = (
    *("map", "rank", "hotspot_id", "district", "name", "area_m2"),
    *("expected", "lower_90", "upper_90", "observed"),
)


class Review:
    """What `score` returns.

    Attributes:
        verdict: What each map caught, in words.
        hotspots: A GeoDataFrame with `expected` and `observed` for each hotspot of each map.
        scores: Each map as issued, and every map on as much ground as each of the others took.
        summary: The dates, settings, warnings and scores, ready for JSON.
    """

    def __init__(
        self, marked: dict[str, Marked], scores: pd.DataFrame, about: dict[str, Any]
    ) -> None:
        table = pd.concat([one.hotspots.assign(map=name) for name, one in marked.items()])
        harm = ["harm", "observed_harm"] * bool(about["settings"]["weights"])
        table = table.reset_index(drop=True).reindex(columns=[*_ORDER, *harm, "geometry"])
        types = dict.fromkeys(_WHOLE, "Int64") | dict.fromkeys(("district", "name"), "string")
        self.hotspots: gpd.GeoDataFrame = table.astype(types)
        self.scores = scores
        self.verdict = " ".join(self._sentences("harm" if harm else "incidents"))
        self.summary = {**about, "verdict": self.verdict, "scores": records(scores)}

    def __repr__(self) -> str:
        return f"<Review of {self.summary['start']} to {self.summary['end']}. {self.verdict}>"

    def _repr_html_(self) -> str:
        from crimetopics.report.pages import review_card

        return review_card(self)

    def save(self, folder: PathLike) -> None:
        """Write the report, both tables and summary.json: all of them, or none."""
        from crimetopics.report.folder import write_review

        write_review(self, Path(folder).expanduser())

    def _sentences(self, what: str) -> Iterator[str]:
        for row in records(self.scores):
            name, basis = row["map"], row["area_of"]
            if row["layout"] == ISSUED:
                yield (
                    f'"{name}" caught {row["hit_rate"]:.1%} of the {what} on {row["coverage"]:.2%} '
                    f"of the area, {row['pai']:.1f} times what chance would."
                )
                yield from self._against_expectation(self.hotspots[self.hotspots["map"] == name])
            elif name != basis:
                yield f'At that area, "{name}" ({row["layout"]}) catches {row["hit_rate"]:.1%}.'

    @staticmethod
    def _against_expectation(table: pd.DataFrame) -> Iterator[str]:
        if table["expected"].notna().all():
            held = table["observed"].between(table["lower_90"], table["upper_90"]).sum()
            yield (
                f"Its hotspots had {table['observed'].sum():,} incidents against "
                f"{table['expected'].sum():,.0f} expected, and {held:,} of the {len(table):,} lay "
                "within their 90% intervals."
            )
