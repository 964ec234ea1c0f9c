"""The steps that the runs share, from groups of settings to the library's calls."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from crimetopics.batch.job import file_and_columns
from crimetopics.batch.settings import Flagging, Issuing, Modelling, Reading
from crimetopics.forecast.forecaster import Forecaster
from crimetopics.forecast.periods import Unit
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.sharing.reused import check_not_reused
from crimetopics.forecast.tasking.orders import Orders
from crimetopics.forecast.window import reading_limit
from crimetopics.incidents.layers import layer_label, read_layer
from crimetopics.incidents.layout import ADDRESS
from crimetopics.incidents.read import read_incidents
from crimetopics.progress import track
from crimetopics.report.pages import check_tiles


def given(group: Reading | Flagging) -> dict[str, Any]:
    """The settings that have a value."""
    return {name: value for name, value in asdict(group).items() if value is not None}


def forecaster_of(modelling: Modelling, progress: bool) -> Forecaster:
    """A forecaster, which checks its settings and reads their files."""
    layers = map(file_and_columns, modelling.covariates or ())
    settings = asdict(modelling)
    settings["covariates"] = [file if column is None else (file, column) for file, column in layers]
    return Forecaster(**settings, progress=progress)


def hide_future(reading: Reading, unit: Unit, start: str | None) -> None:
    """End the reading before the forecast starts."""
    if limit := reading_limit(unit, reading.until, start):
        reading.until = str(limit)


def read(
    inputs: list[str], reading: Reading, progress: bool, usual: dict[str, Any] | None = None
) -> pd.DataFrame:
    """The incidents. `usual` has an earlier run's settings, for any that are not given."""
    # The run's own conditions are applied later, so that an update sees the rows that fail them.
    settings: dict[str, Any] = (usual or {}) | {"where": None} | given(reading)
    for name in "exclude_points", "keep_points":
        if points := getattr(reading, name):
            settings[name] = [text.split(",") for text in points]
    columns = [ADDRESS, *(text.split("=")[0] for text in (usual or {}).get("where", ()))]
    with track("Reading", show=progress):
        return read_incidents(inputs, **settings, keep_columns=columns)


def check_orders(flagging: dict[str, Any], issuing: Issuing) -> tuple[dict[str, Any], Orders]:
    """The arguments of `predict`, and what they name."""
    if issuing.tiles is not None:
        check_tiles(issuing.tiles)
    if issuing.backdrop is not None:
        backdrop = read_layer(issuing.backdrop, "the backdrop")
        if issuing.shareable:
            check_not_reused(backdrop.columns, layer_label(issuing.backdrop, "the backdrop"))
    asked: dict[str, Any] = {"previous": issuing.previous, "population": issuing.population}
    asked |= flagging
    return asked, Orders.of(**asked)


def issue(forecast: Forecast, out: Path, issuing: Issuing, progress: bool) -> dict[str, Any]:
    """Write a forecast's folder, and give its summary."""
    with track("Writing", show=progress):
        issued = forecast.shareable() if issuing.shareable else forecast
        issued.save(out, tiles=issuing.tiles, backdrop=issuing.backdrop)
    return issued.summary
