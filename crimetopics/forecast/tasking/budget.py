"""How much ground may be flagged, in what shape and where."""

import re
from dataclasses import dataclass
from typing import Any, Self

import geopandas as gpd

from crimetopics.errors import InputError, check_whole
from crimetopics.forecast.hotspots import check_coverage
from crimetopics.forecast.tasking.districts import read_districts
from crimetopics.incidents.layers import LayerLike, layer_name

# In km². The larger is a square of 500 m, which two officers can walk in a quarter of an hour.
_SIZE = (0.05, 0.25)
_MOST_AREAS = 10_000
_RANGE = re.compile(r"\s*(?:(\d*\.?\d+)\s*-)?\s*(\d*\.?\d+)\s*")

SizeLike = str | float | tuple[float, float]


@dataclass(frozen=True)
class Budget:
    """A `coverage` of scattered cells or else, with `top`, so many patrol areas of `size` km².

    With `districts`, each of them gets the whole budget.
    """

    coverage: float
    top: int | None = None
    size: tuple[float, float] = _SIZE
    districts: gpd.GeoSeries | None = None
    source: str | None = None

    @classmethod
    def of(
        cls,
        coverage: float,
        top: int | None = None,
        patrol_size: SizeLike | None = None,
        areas: LayerLike | None = None,
        area_column: str | None = None,
    ) -> Self:
        """Check the settings, and read the districts."""
        check_coverage(coverage)
        if top is not None:
            check_whole("top", top, 1, _MOST_AREAS)
        elif patrol_size is not None:
            raise InputError("--patrol-size sizes the patrol areas of --top. Give that too.")
        if areas is None and area_column is not None:
            raise InputError("--area-column names the districts of --areas. Give that too.")
        return cls(
            float(coverage),
            None if top is None else int(top),
            _SIZE if patrol_size is None else _size(patrol_size),
            None if areas is None else read_districts(areas, area_column),
            None if areas is None else layer_name(areas),
        )

    @property
    def is_free(self) -> bool:
        """Whether any cell may be flagged, wherever it lies."""
        return self.top is None and self.districts is None

    @property
    def layout(self) -> str:
        """In words."""
        what = f"{self.top} patrol area{'s' * (self.top != 1)}"
        what = what if self.top else "whole cells"
        return what + " in each district" * (self.districts is not None)

    def describe(self) -> dict[str, Any]:
        """The settings, for a summary."""
        return {
            "coverage": self.coverage,
            "top": self.top,
            "patrol_size": None if self.top is None else list(self.size),
            "areas": self.source,
            "area_column": None if self.districts is None else self.districts.index.name,
        }


def _size(given: SizeLike) -> tuple[float, float]:
    """A most alone leaves the least at the usual share of it."""
    text = "-".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    if found := _RANGE.fullmatch(text):
        most = float(found[2])
        least = most * _SIZE[0] / _SIZE[1] if found[1] is None else float(found[1])
        if least < most:
            return least, most
    raise InputError(
        f"patrol-size is {given!r}. Give the least and a larger most in km², as 0.05-0.25."
    )
