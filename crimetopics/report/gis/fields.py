"""What a forecast's columns are called, and how their numbers are shown."""

import re
from typing import NamedTuple


class Field(NamedTuple):
    """A column's `heading`, its `short` name, and for a number the `form` that `format` takes."""

    heading: str
    short: str = ""
    form: str = ""


_WHOLE, _TENTHS, _HUNDREDTHS, _PERCENT = ",.0f", ",.1f", ",.2f", ".0%"
_FIELDS = {
    "rank": Field("Rank"),
    "hotspot_id": Field("Hotspot id"),
    "cell_id": Field("Cell id"),
    "name": Field("Place"),
    "streets": Field("Streets"),
    "district": Field("District"),
    "data_end": Field("Data ends"),
    "start": Field("Forecast from"),
    "end": Field("Forecast to"),
    "cells": Field("Cells", form=_WHOLE),
    "area_m2": Field("Area (m²)", form=_WHOLE),
    "length_m": Field("Length of street (m)", form=_WHOLE),
    "covered_m2": Field("Area forecast (m²)", form=_WHOLE),
    "expected": Field("Incidents expected", form=_HUNDREDTHS),
    "lower_90": Field("90% interval from", form=_WHOLE),
    "upper_90": Field("90% interval to", form=_WHOLE),
    "expected_per_km2": Field("Expected per km²", "exp_km2", _TENTHS),
    "expected_per_km": Field("Expected per km", "exp_km", _HUNDREDTHS),
    "incident_probability": Field("Chance of an incident", "p_incident", _PERCENT),
    "hotspot": Field("In a hotspot"),
    "hotspot_probability": Field("Hotspot probability", "p_hotspot", _PERCENT),
    "harm": Field("Harm expected", form=_TENTHS),
    "harm_lower_90": Field("Harm: 90% interval from", "harm_lo_90", _WHOLE),
    "harm_upper_90": Field("Harm: 90% interval to", "harm_up_90", _WHOLE),
    "flagged_since": Field("Flagged since", "flag_since"),
    "runs_flagged": Field("Runs flagged", "flag_runs", _WHOLE),
    "recent": Field("Recent incidents", form=_WHOLE),
    "year_ago": Field("A year earlier", form=_WHOLE),
    "busiest_share": Field("Share at busiest address", "busiest", _PERCENT),
    "categories": Field("Categories"),
    "trend": Field("Trend"),
    "incidents": Field("Past incidents", form=_WHOLE),
    "hotspots": Field("Hotspots", form=_WHOLE),
    "why_none": Field("Why no hotspots"),
    "hotspot_area_m2": Field("Hotspot area (m²)", "hot_m2", _WHOLE),
    "hotspot_length_m": Field("Hotspot length (m)", "hot_m", _WHOLE),
    "hotspot_expected": Field("Expected in hotspots", "hot_exp", _HUNDREDTHS),
    "hotspot_harm": Field("Harm in hotspots", "hot_harm", _TENTHS),
    "usual": Field("Usual incidents", form=_TENTHS),
    "ratio": Field("Times the usual", form=_HUNDREDTHS),
    "q_value": Field("q-value", form=".3f"),
    "flagged": Field("In a hotspot"),
    "pooled": Field("Pooled with other quiet cells"),
    "hidden": Field("Hidden for being under 5"),
    "day": Field("Day"),
    "from_hour": Field("From hour"),
    "to_hour": Field("To hour"),
    "latitude": Field("Latitude", form=".5f"),
    "longitude": Field("Longitude", form=".5f"),
}


def field(column: str) -> Field:
    """How to show a column. One of the user's own is headed by its name."""
    if topic := re.fullmatch(r"topic_(\d+)", column):
        return Field(f"Share of topic {topic[1]}", form=".3%")
    if topic := re.fullmatch(r"excess_(\d+)", column):
        return Field(f"Topic {topic[1]}: times its share of all incidents", form=_TENTHS)
    if column not in _FIELDS and (category := column.removeprefix("expected_")) != column:
        return Field(f"Expected: {category.replace('_', ' ')}", f"e_{category}", _HUNDREDTHS)
    return _FIELDS.get(column, Field(column))


def is_ours(column: str) -> bool:
    """Whether a forecast gives its columns this name."""
    return field(column) != Field(column)
