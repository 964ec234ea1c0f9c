"""What an operation changed: the result, its words, and the copy that may be shared."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.errors import read_notices, shareable_notices, warning_lists
from crimetopics.forecast.sharing.disclosure import shareable_account
from crimetopics.hotspots.trial import ARM, CONTROL
from crimetopics.impact.effects import FALL, RISE, TOO_FEW
from crimetopics.impact.units import Tiling
from crimetopics.incidents.layers import LayerLike
from crimetopics.io.sources import PathLike
from crimetopics.summaries.impact import Effect, Effects, ImpactSummary
from crimetopics.summaries.shared import only, rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DISPLACEMENT, DIFFUSION, NEITHER = "displacement", "diffusion", "unclear"

_SHARED = (
    *("kind", "version", "seed", "data_start", "data_end", "start", "last_start", "end", "places"),
    *("controls", "method", "spillover", "job_digest"),
)
_SHARED_SETTINGS = (
    *("category", "hours", "days", "weights", "since", "until", "start", "start_column", "ring"),
    *("buffer", "period"),
)
_COUNTS = ("observed", "expected", "nearby_observed", "nearby_expected")
# In metres: places that a run drew around incidents are shared as the squares that they touch.
_BLOCK = 500
# Shares are shared in steps of this, since their last digits would give a count back.
_STEP = 0.05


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
            summary=_shareable_summary(self.summary, self._rare_categories),
            places=places,
            periods=self.periods.assign(**counts, days=self.periods["days"].round()),
            outline=shapely.box(*places.total_bounds + margin * np.array([-1, -1, 1, 1])),
        )


def spillover(effects: Effects) -> str:
    """Whether incidents clearly rose or fell around the treated places."""
    return {RISE: DISPLACEMENT, FALL: DIFFUSION}.get(effects["nearby"]["finding"], NEITHER)


def verdict(effects: Effects) -> str:
    """The result in one sentence."""
    treated, nearby = effects["treated"], effects["nearby"]
    finding, change, share = treated["finding"], treated["change"], treated["relative_change"]
    if change is None:
        opening = f"Incidents {'fell' if finding == FALL else 'rose'} in the treated places"
        opening = opening if finding in (FALL, RISE) else "Too few incidents to tell"
    elif finding in (FALL, RISE):
        size = "" if share is None else f", a {finding} of {abs(share):.0%}"
        opening = f"The treated places had about {_more(change)} than expected"
        opening += f" (likely {_range(treated)}){size}"
    else:
        opening = "Too few incidents to tell" if finding == TOO_FEW else "No clear change"
        opening += (
            f": the treated places had {treated['observed']:,} against {treated['expected']:,.0f} "
            f"expected, which could mean anything from {_range(treated)}"
        )
    if nearby["finding"] not in (FALL, RISE):
        return opening + ", with no clear sign that crime moved nearby" * (finding == FALL) + "."
    amount = "a clear change" if nearby["change"] is None else f"about {_more(nearby['change'])}"
    if finding != FALL:
        return f"{opening}, and the ring around them had {amount} than expected."
    if nearby["finding"] == FALL:
        return f"{opening}, and the benefit spread, with {amount} nearby."
    return f"{opening}, but crime seems to have moved, with {amount} nearby."


def _more(change: float, noun: str = " incident") -> str:
    size = round(abs(change))
    return f"{size:,} {'more' if change > 0 else 'fewer'}{noun}{'s' * bool(noun and size != 1)}"


def _range(effect: Effect) -> str:
    lower, upper = effect["change_lower_90"] or 0, effect["change_upper_90"] or 0
    if lower * upper <= 0:
        return " to ".join(_more(end, "") if round(end) else "no change" for end in (lower, upper))
    least, most = sorted([lower, upper], key=abs)
    return f"{abs(least):,.0f} to {_more(most, '')}"


def _shareable_summary(summary: ImpactSummary, rare: list[str]) -> ImpactSummary:
    def each(effects: Effects, *, harm: bool = False) -> Effects:
        zones = cast(dict[str, Effect], only(effects, ("treated", "nearby", "net")))
        return cast(Effects, {zone: _rounded(one, harm) for zone, one in zones.items()})

    def coarse(shares: Any) -> dict[str, float]:
        return {
            key: _in_steps(one) if isinstance(one, float) else one for key, one in shares.items()
        }

    effects, account = each(summary), shareable_account(summary, _SHARED_SETTINGS, rare)
    hidden, p_value = effects["treated"]["change"] is None, summary["p_value"]
    del account["settings"]["areas"]
    account["settings"]["places"] = "the places"
    account["settings"]["controls"] = summary["settings"]["controls"] and "the controls"
    shared = {
        **only(summary, _SHARED),
        "verdict": verdict(effects),
        **effects,
        "harm": None if hidden or not summary["harm"] else each(summary["harm"], harm=True),
        "p_value": None if hidden or p_value is None else float(f"{p_value:.1g}"),
        "fitted_shares": None,
        "checks": [
            only(row, ("method", "zone", "start", "end")) | _rounded(row, harm=False)
            for row in summary["checks"]
        ],
        "fit_before": None if hidden else coarse(summary["fit_before"]),
        "placebos_in_place": None if hidden else coarse(summary["placebos_in_place"]),
        **warning_lists(shareable_notices(read_notices(summary))),
        **account,
    }
    return cast(ImpactSummary, shared)


def _rounded(effect: Effect, harm: bool) -> Effect:
    """Every figure follows from rounded counts, so that none gives an exact one back."""
    blank = cast(Effect, dict.fromkeys(Effect.__annotations__) | {"finding": effect["finding"]})
    if harm:
        # One grave offence would show in a sum of weights.
        share = effect["relative_change"]
        return blank | {"relative_change": None if share is None else _in_steps(share)}
    observed, expected = rounded(effect["observed"]), rounded(effect["expected"])
    if observed is None or expected is None:
        return blank | {"observed": observed, "expected": expected}
    exact = cast(dict[str, float], effect)
    least, most = (
        5 * round((exact["observed"] - exact[f"change_{end}_90"]) / 5) for end in ("upper", "lower")
    )
    return blank | {
        "observed": observed,
        "expected": expected,
        "change": observed - expected,
        "change_lower_90": observed - most,
        "change_upper_90": observed - least,
        "relative_change": observed / expected - 1 if expected > 0 else None,
    }


def _in_steps(share: float) -> float:
    return round(_STEP * round(share / _STEP), 2)
