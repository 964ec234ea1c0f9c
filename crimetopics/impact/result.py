"""What an operation changed, as `measure_impact` returns it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.hotspots.trial import ARM, CONTROL
from crimetopics.impact.sharing import shareable_summary
from crimetopics.impact.units import Tiling
from crimetopics.incidents.layers import LayerLike
from crimetopics.io.sources import PathLike
from crimetopics.summaries.impact import ImpactSummary
from crimetopics.summaries.shared import rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_COUNTS = ("observed", "expected", "nearby_observed", "nearby_expected")
# In metres: places that a run drew around incidents are shared as the squares that they touch.
_BLOCK = 500


@dataclass(eq=False, repr=False)
class Impact:
    """What `measure_impact` returns.

    Attributes:
        summary: The effects, the checks, the settings and the warnings, ready for JSON.
        places: A GeoDataFrame with each place's start, and its observed and expected incidents.
        periods: The same over time, before the start and after, for the places and for the ring.
        outline: The study area, in the places' CRS.
        streets: Those of a run on streets, which lie behind the map if no backdrop does.
    """

    summary: ImpactSummary
    places: gpd.GeoDataFrame
    periods: pd.DataFrame
    outline: shapely.Geometry
    streets: gpd.GeoDataFrame | None
    _from_incidents: bool
    _rare_categories: list[str]

    def __repr__(self) -> str:
        return f"<Impact from {self.summary['start']} to {self.summary['end']}. {self.verdict}>"

    def _repr_html_(self) -> str:
        from crimetopics.report.html.impact import impact_card

        return impact_card(self)

    @property
    def verdict(self) -> str:
        """The result in a sentence."""
        return self.summary["verdict"]

    @property
    def checks(self) -> pd.DataFrame:
        """The other estimates and the placebos in time, a row each."""
        return pd.DataFrame(self.summary["checks"])

    @property
    def nearby(self) -> gpd.GeoDataFrame:
        """The ring around the treated places, as one row."""
        places, reach = self.places, self.summary["settings"]["ring"]
        treated = places[places[ARM] != CONTROL] if ARM in places else places
        ring = treated.union_all().buffer(reach, quad_segs=4) - places.union_all()
        return gpd.GeoDataFrame([self.summary["nearby"]], geometry=[ring], crs=places.crs)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the treated places' incidents against those expected, on `ax` or a new figure."""
        from crimetopics.report.plots.impact import plot_impact

        return plot_impact(self, ax)

    def save(
        self, folder: PathLike, *, backdrop: LayerLike | None = None, title: str | None = None
    ) -> None:
        """Write the report, the GeoPackage, the tables and summary.json: all of them, or none."""
        from crimetopics.report.impact_folder import write_impact

        backdrop = self.streets if backdrop is None else backdrop
        write_impact(self, Path(folder).expanduser(), backdrop, title)

    def shareable(self) -> Self:
        """A copy that gives away no incident's place and no small count.

        Counts are rounded to 5, harm is given only as a share, and single places have no figures.
        """
        if self.summary["shareable"]:
            return self
        places = self.places.filter(["name", "start", ARM, "geometry"])
        if self._from_incidents:
            tiling = Tiling.over(shapely.box(*places.total_bounds), _BLOCK)
            blocks = (tiling.near(np.array([shape])) for shape in places.geometry)
            shapes = [shapely.union_all(tiling.boxes(tiles)) for tiles in blocks]
            places = places.set_geometry(shapes, crs=places.crs)
            places["name"] = [f"Place {number}" for number in range(1, len(places) + 1)]
        counts = self.periods[[*_COUNTS]].map(rounded).astype("Int64")
        margin = self.summary["settings"]["ring"] + _BLOCK
        return replace(
            self,
            summary=shareable_summary(self.summary, self._rare_categories),
            places=places,
            periods=self.periods.assign(**counts, days=self.periods["days"].round()),
            outline=shapely.box(*places.total_bounds + margin * np.array([-1, -1, 1, 1])),
        )
