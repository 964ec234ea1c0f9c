"""The page of crime topics, whose cards also describe the maps of a forecast."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats, Ints
from crimetopics.cells.base import Cells
from crimetopics.descriptions.phrases import distinctive
from crimetopics.descriptions.topics import Descriptions
from crimetopics.geometry import DEGREES, project
from crimetopics.report.html.classification import Classification
from crimetopics.report.html.document import Record, page
from crimetopics.report.html.places import week_shades
from crimetopics.report.html.still import NARROW, Outlines, still_map
from crimetopics.report.html.trend import trend
from crimetopics.report.plots.basemap import Basemap
from crimetopics.summaries.shared import records
from crimetopics.summaries.topics import DescribedTopic, TopicPlace

if TYPE_CHECKING:
    from crimetopics.topics.report import TopicReport

_MOST_CATEGORIES, _MOST_TERMS, _MAIN_STREETS = 6, 14, 8
_MULTIPLES = [1.5, 2.0, 3.0, 5.0]
# In metres: how far away a street may lie that names a place.
_NEARBY = 150


class _Partial(Classification):
    """It leaves the cells that have no value unshaded."""

    @property
    def classes(self) -> Ints:
        return np.where(np.isnan(self.values), -1, super().classes)


def crime_topics_page(report: "TopicReport", base: Basemap, title: str | None) -> str:
    """The report, which runs no script."""
    return page(
        "crime_topics.html",
        styles=["still.css", "places.css", "descriptions.css"],
        title=title,
        summary=report.summary,
        cards=topic_cards(report.descriptions, base),
    )


def topic_cards(described: Descriptions, base: Basemap) -> list[Record]:
    """Each topic's row, with its lists and charts. Only a stable one gets maps."""
    profiles, cards = described.profiles, []
    # A shareable topic may have no share at all.
    weights = profiles.shares / (profiles.shares.sum() or 1)
    area = _busy_area(described.cells, weights @ profiles.maps)
    main = _main_streets(base)
    for number, row in enumerate(described.rows):
        categories, terms, hours = (
            one[number] for one in (profiles.categories, profiles.terms, profiles.hours)
        )
        usual, typical = weights @ profiles.categories, described.typical
        commonest = np.argsort(-categories, kind="stable")[:_MOST_CATEGORIES]
        places = [_place(place, base) for place in row["places"]]
        cards.append(
            {
                **row,
                "places": places,
                "maps": _maps(described, row, places, main, area) if row["stable"] else None,
                "categories": [
                    (described.categories[at], categories[at], categories[at] / usual[at])
                    for at in commonest
                    if categories[at] >= 0.005 and len(categories) > 1
                ],
                "terms": [
                    described.vocabulary[at]
                    for at in distinctive(
                        terms * described.nameable[number], weights @ profiles.terms
                    )[:_MOST_TERMS]
                ],
                "week": {"shades": week_shades(hours.reshape(7, 24))} if hours.any() else None,
                "chart": _chart(described, number),
                "typical": records(typical[typical["topic"] == row["topic"]]),
            }
        )
    return cards


def _busy_area(cells: Cells, shares: Floats) -> shapely.Geometry:
    """The study area, less any outskirts that would leave the incidents a speck on the map."""
    ends = np.quantile(cells.centres, [0.01, 0.99], axis=0, weights=shares, method="inverted_cdf")
    low, high = ends + np.outer([-1, 1], np.maximum(np.ptp(ends, axis=0) / 5, 2 * _NEARBY))
    return shapely.intersection(cells.outline, shapely.box(*low, *high))


def _main_streets(base: Basemap) -> Basemap:
    """On so small a map, all the streets would hide the shading."""
    if not base.is_named:
        return base
    lengths = pd.Series(base.lengths, base.names).drop("", errors="ignore").groupby(level=0).max()
    main = np.isin(base.names, lengths.nlargest(_MAIN_STREETS).index)
    return replace(base, shapes=base.shapes[main], names=base.names[main])


def _place(place: TopicPlace, base: Basemap) -> Record:
    """With its point, and the map's nearest streets for a name if the incidents gave none."""
    degrees = np.array([[place["longitude"], place["latitude"]]])
    point = shapely.Point(project(degrees, DEGREES, base.crs)[0])
    parts, owners = base.within(point.buffer(_NEARBY).bounds)
    nearest = base.names[owners[np.argsort(shapely.distance(point, parts), kind="stable")]]
    streets = ", ".join([*dict.fromkeys(filter(None, nearest))][:2])
    position = f"Around {place['latitude']:.3f}, {place['longitude']:.3f}"
    return {**place, "point": point, "name": place["name"] or streets or position}


def _maps(
    described: Descriptions,
    row: DescribedTopic,
    places: list[Record],
    base: Basemap,
    area: shapely.Geometry,
) -> list[Record]:
    """Its density and, if there is any such place, where it exceeds crime as a whole."""
    cells, number = described.cells, row["topic"] - 1
    west, south, east, north = area.bounds
    size = NARROW, round(NARROW * np.clip((north - south) / (east - west), 0.6, 1.3))
    density = Classification.from_shares("Incidents,", described.profiles.maps[number], cells)
    maps = [still_map(base, area=area, shading=density, size=size)]
    if np.isfinite(excess := described.excess[number]).any():
        shading = _Partial(
            cells, "Its share here,", "× its share overall", excess, _MULTIPLES, "Oranges"
        )
        points = np.array([place["point"] for place in places], object)
        marks = [Outlines(points, labels=range(1, len(points) + 1))] if places else []
        maps.append(still_map(base, area=area, shading=shading, outlines=marks, size=size))
    return maps


def _chart(described: Descriptions, number: int) -> Record | None:
    """Its share over time, with the band around that."""
    shares = np.vstack(
        [described.profiles.proportions[:, number], described.intervals[..., number]]
    )
    known = np.flatnonzero(np.isfinite(shares[0]))
    if len(known) < 2:
        return None
    return trend(shares[:, known], known, [described.periods[at] for at in known])
