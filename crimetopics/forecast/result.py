"""A finished forecast: its cells, hotspots and summary."""

import copy
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import warn
from crimetopics.forecast.expectation import Expectation
from crimetopics.forecast.history import History
from crimetopics.forecast.hotspots import check_coverage, flag, flag_probability, merge
from crimetopics.forecast.intervals import chance_of_any, interval_90, summarise
from crimetopics.forecast.models.posterior import Posterior
from crimetopics.incidents.sources import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FEW_CELLS = 10


class Forecast:
    """What `Forecaster.predict` returns.

    Attributes:
        cells: A GeoDataFrame with a row for each cell.
        proportions: Each topic's share of each past period. A baseline has no topics.
        effects: Each covariate's effect on the log rate, per standard deviation, with its interval.
        summary: The settings, data, diagnostics and headline figures, ready for JSON.
        mesh: The cells' geometry and neighbours.
    """

    def __init__(
        self,
        history: History,
        posterior: Posterior | None,
        window: pd.PeriodIndex,
        expectation: Expectation,
        coverage: float,
        about: dict[str, Any],
        warnings: list[str],
        write_model: Callable[[Path], None],
    ) -> None:
        self._write_model = write_model
        self.mesh = mesh = history.mesh
        self._expected, self._draws = expected, draws = expectation.expected, expectation.draws
        self._coverage, calendar = coverage, history.calendar
        self._dates = {
            "data_end": _day(calendar.last_day),
            "start": _day(window[0].start_time),
            "end": _day(window[-1].end_time),
        }
        maps = np.empty((0, len(mesh))) if posterior is None else posterior.topics.maps
        names = [f"topic_{number + 1}" for number in range(len(maps))]
        proportions = None if posterior is None else posterior.topics.proportions
        self.proportions = pd.DataFrame(proportions, calendar.periods.rename("period"), names)
        self.effects = _effects({} if posterior is None else posterior.effects)

        flagged = self._flag(coverage, warnings)
        lower, upper = interval_90(draws)
        columns = {
            **self._dates,
            "expected": expected,
            "lower_90": lower,
            "upper_90": upper,
            "incident_probability": chance_of_any(draws),
            "hotspot": flagged,
            "hotspot_probability": flag_probability(draws, mesh.areas, coverage),
            **dict(zip(names, maps, strict=True)),
        }
        # The user's own columns keep their names, unless a GIS would take one for ours.
        cells = mesh.to_frame().rename(columns=lambda name: name + "_" * (name.lower() in columns))
        self.cells: gpd.GeoDataFrame = cells.assign(**columns)

        self.summary: dict[str, Any] = copy.deepcopy(
            {
                "kind": "forecast",
                **about,
                **self._dates,
                "total": summarise(expectation.totals),
                "hotspots": {
                    "cells": int(flagged.sum()),
                    "area_km2": float(mesh.areas[flagged].sum() / 1e6),
                    "coverage": float(mesh.areas[flagged].sum() / mesh.areas.sum()),
                    **summarise(draws[:, flagged].sum(axis=1, dtype=np.float64)),
                },
                "warnings": warnings,
                **_describe_topics(posterior),
                "effects": self.effects.reset_index().to_dict("records"),
                **expectation.details,
                **history.describe(),
            }
        )
        self.summary["settings"].update(
            start=calendar.unit.label(window[0]), horizon=len(window), coverage=coverage
        )

    def __repr__(self) -> str:
        return (
            f"<Forecast for {self._dates['start']} to {self._dates['end']} from data to "
            f"{self._dates['data_end']}: {self._expected.sum():,.0f} incidents expected>"
        )

    def hotspots(self, coverage: float | None = None) -> gpd.GeoDataFrame:
        """The flagged cells merged into areas, ranked by expected incidents.

        `coverage` is the share of the study area to flag; by default, that given to `predict`.
        """
        if coverage is None or coverage == self._coverage:
            flagged = self.cells["hotspot"].to_numpy()
        else:
            check_coverage(coverage)
            flagged = self._flag(coverage, [])
        groups = merge(flagged, self.mesh.adjacency)
        areas = np.array([self.mesh.areas[cells].sum() for cells in groups])
        expected = np.array([self._expected[cells].sum() for cells in groups])
        draws = np.column_stack([self._draws[:, cells].sum(axis=1) for cells in groups])
        lower, upper = interval_90(draws)
        columns = {
            "cells": [len(cells) for cells in groups],
            "area_m2": areas,
            **self._dates,
            "expected": expected,
            "lower_90": lower,
            "upper_90": upper,
            "expected_per_km2": expected / areas * 1e6,
        }
        shapes = [shapely.union_all(self.mesh.polygons[cells]) for cells in groups]
        table = gpd.GeoDataFrame(columns, geometry=shapes, crs=self.mesh.crs)
        table = table.sort_values("expected", ascending=False, kind="stable")
        table.insert(0, "rank", np.arange(1, len(table) + 1))
        return table.reset_index(drop=True)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the expected density and the hotspots, on `ax` or a new figure."""
        from crimetopics.report.plots import plot_forecast

        return plot_forecast(self, ax)

    def plot_topics(self, figure: "Figure | None" = None) -> "list[Axes]":
        """Draw each topic's map and, on the last axes, the topics' proportions over time."""
        from crimetopics.report.plots import plot_topics

        return plot_topics(self, figure)

    def save(self, folder: PathLike) -> None:
        """Write the GeoPackage, the pictures, the model and summary.json: all of them, or none."""
        from crimetopics.report.folder import write_forecast

        write_forecast(self, self._write_model, Path(folder).expanduser())

    def _flag(self, coverage: float, warnings: list[str]) -> Bools:
        flagged = flag(self._expected, self.mesh.areas, coverage)
        if (count := flagged.sum()) < _FEW_CELLS:
            warn(
                f"only {count} of the {len(flagged):,} cells {'is' if count == 1 else 'are'} "
                f"flagged at a coverage of {100 * coverage:g}%, so chance decides much of the map. "
                "Raise --coverage, or use smaller cells.",
                warnings,
            )
        return flagged


def _day(moment: pd.Timestamp) -> str:
    return moment.date().isoformat()


def _effects(draws: dict[str, Floats]) -> pd.DataFrame:
    rows = [(one.mean(), *np.quantile(one, [0.05, 0.95])) for one in draws.values()]
    index = pd.Index(list(draws), name="covariate")
    return pd.DataFrame(rows, index, ["effect", "lower_90", "upper_90"])


def _describe_topics(posterior: Posterior | None) -> dict[str, Any]:
    if posterior is None:
        return {"diagnostics": None, "topics": []}
    topics, diagnostics = posterior.topics, posterior.diagnostics
    return {
        "diagnostics": {
            "converged": posterior.converged,
            **{name: asdict(found) for name, found in diagnostics.items()},
        },
        "topics": [
            {
                "topic": k + 1,
                "share": float(size),
                "stability": None if topics.stability is None else float(topics.stability[k]),
            }
            for k, size in enumerate(topics.sizes)
        ],
    }
