"""How much may be flagged, and where."""

from dataclasses import dataclass, replace
from typing import Any, Self

import geopandas as gpd
import shapely
from pyproj import CRS

from crimetopics.cells.base import AREA, Measure
from crimetopics.counts.districts import check_within, project_districts, read_districts
from crimetopics.incidents.layers import layer_name
from crimetopics.settings.forecast import PATROL_SIZE, ROUTE_LENGTH, HotspotSettings

# A hotspot must have had an incident in so many years, and a patrol area or route so many of them.
SUPPORT_YEARS, PATROL_SUPPORT = 2, 2
# A scattered segment is so short that it may rest on an incident within so many metres.
SUPPORT_REACH = 200


@dataclass(frozen=True)
class Budget:
    """The settings, with their `districts` read from the file that messages call `source`.

    It is a coverage of scattered cells, or else so many patrol areas or, where the `measure` is
    length, routes. Each district gets all of it, unless it is shared by need.
    """

    settings: HotspotSettings
    districts: gpd.GeoSeries | None = None
    source: str | None = None
    measure: Measure = AREA

    @classmethod
    def from_settings(cls, settings: HotspotSettings) -> Self:
        """Read the districts, if there are any."""
        if (areas := settings.areas) is None:
            return cls(settings)
        return cls(settings, read_districts(areas, settings.area_column), layer_name(areas))

    def instead(self, coverage: float | None, top: int | None) -> Self:
        """Another coverage, or number of patrol areas, in the same districts."""
        settings = self.settings.changed(
            coverage=self.coverage if coverage is None else coverage,
            top=top,
            patrol_size=None if top is None else self.settings.patrol_size,
            patrol_hours=None,
        )
        return replace(self, settings=settings)

    @property
    def coverage(self) -> float:
        """The share of the cells' size to flag, unless there is a `top`."""
        return self.settings.coverage

    @property
    def top(self) -> int | None:
        """How many patrol areas to flag."""
        return self.settings.top

    @property
    def size(self) -> tuple[float, float]:
        """A patrol area's least and most size, in the unit of the cells' measure."""
        return self.settings.patrol_size or (PATROL_SIZE if self.measure is AREA else ROUTE_LENGTH)

    @property
    def patrol(self) -> str:
        """What one of the `top` is called."""
        return "patrol area" if self.measure is AREA else "patrol route"

    @property
    def least_support(self) -> str:
        """What a hotspot must have had, in words."""
        near = f" within {SUPPORT_REACH} m" * (self.measure is not AREA)
        incidents = f"{PATROL_SUPPORT} incidents" if self.top else f"an incident{near}"
        return f"{incidents} in the last {SUPPORT_YEARS} years"

    @property
    def is_free(self) -> bool:
        """Whether any cell may be flagged, wherever it lies."""
        return self.top is None and self.districts is None

    @property
    def layout(self) -> str:
        """In words."""
        what = f"{self.top} {self.patrol}{'s' * (self.top != 1)}" if self.top else "whole cells"
        where = " shared among the districts" if self.settings.by_need else " in each district"
        return what + where * (self.districts is not None)

    def check_near(self, area: shapely.Geometry, crs: CRS) -> None:
        """Refuse districts that all lie outside an area."""
        if self.districts is not None:
            check_within(project_districts(self.districts, crs), area, self.source)

    def describe(self) -> dict[str, Any]:
        """The settings, for a summary."""
        return self.settings.to_summary(
            patrol_size=None if self.top is None else list(self.size),
            areas=self.source,
            area_column=None if self.districts is None else self.districts.index.name,
        )
