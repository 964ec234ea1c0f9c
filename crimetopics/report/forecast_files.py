"""Write the folder of a forecast."""

import shutil
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from threading import Lock

import netCDF4
import numpy as np

from crimetopics.arrays import Floats
from crimetopics.forecast.folder import GEOPACKAGE
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.source import ForecastSource
from crimetopics.forecast.stored import write_model
from crimetopics.incidents.layers import LayerLike
from crimetopics.io.archive import MODEL_FILE
from crimetopics.io.csv import write_csv
from crimetopics.report.crime_folders import FORECAST
from crimetopics.report.excel import write_workbook
from crimetopics.report.folders import REPORT
from crimetopics.report.forking import write_both
from crimetopics.report.gis.geopackage import write_geopackage
from crimetopics.report.html.forecast import districts_page, forecast_page
from crimetopics.report.html.places import Briefing
from crimetopics.report.plots import forecast as plots
from crimetopics.report.plots.style import draw

_AXES = "chain", "draw"
# In bytes. netCDF allows 256, which leaves room for a number.
_LONGEST_NAME = 240
# The netCDF library is not safe for threads, and a batch's worker may have several.
_ONE_AT_A_TIME = Lock()


def write_forecast(
    forecast: Forecast,
    source: ForecastSource,
    folder: Path,
    tiles: str | None,
    backdrop: LayerLike | None,
    title: str | None,
) -> None:
    """Write the files that apply. The model holds the incidents' places, so it is not shared."""
    summary = forecast.summary
    read = [file["name"] for file in source.fitted.data.provenance.files]
    layers = summary["study_area"]["boundary"], summary["settings"]["areas"], backdrop
    with FORECAST.writing(folder, summary, read, *layers) as scratch:
        briefing = Briefing.from_forecast(forecast.for_officers(), backdrop)
        # The two take about as long as each other.
        write_both(
            partial(_write_model_and_pages, source, briefing, scratch, tiles, title),
            partial(_write_pictures_and_tables, forecast, briefing, scratch, title),
            cells=len(forecast.cells),
        )
        if draws := forecast.draws():
            write_draws(draws, scratch / "draws.nc")


def _write_model_and_pages(
    source: ForecastSource, briefing: Briefing, folder: Path, tiles: str | None, title: str | None
) -> None:
    if source.fitted.can_be_saved and not briefing.forecast.summary["shareable"]:
        write_model(source.pipeline, source.fitted, folder / MODEL_FILE)
    (folder / REPORT).write_text(forecast_page(briefing, tiles=tiles, title=title), "utf-8")
    if briefing.forecast.districts is not None:
        (folder / "briefing.html").write_text(districts_page(briefing, title=title), "utf-8")


def _write_pictures_and_tables(
    whole: Forecast, briefing: Briefing, folder: Path, title: str | None
) -> None:
    """Only the GeoPackage has the `whole` forecast, with a trial's controls."""
    write_geopackage(whole, folder / GEOPACKAGE)
    write_workbook(forecast := briefing.forecast, folder / "hotspots.xlsx")
    if forecast.schedule is not None:
        write_csv(forecast.schedule, folder / "schedule.csv")
    plot = partial(plots.plot_forecast, forecast, base=briefing.base, title=title)
    draw(folder / "map.png", plots.map_size(forecast), lambda figure: plot(figure.add_subplot()))
    if forecast.summary["topics"]:
        draw(folder / "topics.png", plots.topics_size(forecast), forecast.plot_topics)


def write_draws(traces: Mapping[str, Floats], path: Path) -> None:
    """Write each quantity's draws[chain, draw], for `arviz.from_netcdf`."""
    # The library takes some paths for addresses, and names no cause when it cannot write.
    with _ONE_AT_A_TIME, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            with netCDF4.Dataset(scratch := Path(folder, "draws.nc"), "w") as file:
                _fill(file.createGroup("posterior"), traces)
        except RuntimeError as error:
            raise OSError(f"{scratch}: {error}") from error
        shutil.copyfile(scratch, path)


def _fill(group: netCDF4.Group, traces: Mapping[str, Floats]) -> None:
    group.setncattr("inference_library", "crimetopics")
    shape = next((draws.shape for draws in traces.values()), (0, 0))
    for axis, size in zip(_AXES, shape, strict=True):
        group.createDimension(axis, size)
        group.createVariable(axis, np.int64, (axis,))[:] = np.arange(size)
    for number, (name, draws) in enumerate(traces.items(), 1):
        cut = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
        variable = name if cut == name else f"{cut}_{number}"
        group.createVariable(variable, draws.dtype, _AXES)[:] = draws
