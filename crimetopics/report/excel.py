"""The ranked hotspots as an Excel workbook."""

import io
import textwrap
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas as gpd
import numpy as np
import pandas as pd
import xlsxwriter
from xlsxwriter.utility import xl_range, xl_rowcol_to_cell

from crimetopics.forecast.sharing.disclosure import BLANK_COLUMNS, HIDDEN
from crimetopics.geometry import DEGREES
from crimetopics.report import formatting, wording
from crimetopics.report.gis.fields import field
from crimetopics.report.gis.layers import values_of
from crimetopics.report.gis.projection import places
from crimetopics.report.plots.style import COLOURS
from crimetopics.summaries.forecast import ForecastSummary

if TYPE_CHECKING:
    from crimetopics.forecast.result import Forecast

_SPARKLINE = "History"
# Columns that come first, in this order. Any others follow.
_LEADING = (
    *("district", "rank", "streets", "name", "day", "from_hour", "to_hour"),
    *("harm", "harm_lower_90", "harm_upper_90", "expected"),
    *("lower_90", "upper_90", _SPARKLINE, "trend", "recent", "usual", "ratio", "year_ago"),
)
_IN_ABOUT = ("data_end", "start", "end")
_FORMATS = {
    ",.0f": "#,##0",
    ",.1f": "#,##0.0",
    ",.2f": "#,##0.00",
    ".3f": "0.000",
    ".5f": "0.00000",
    ".0%": "0%",
}
_HEADING = {"bold": True, "text_wrap": True, "bg_color": "#E8EDF2", "bottom": 1}
_NARROWEST, _WIDEST, _ABOUT_WIDTH, _LINE = 11, 40, 100, 15


def write_workbook(forecast: "Forecast", path: Path) -> None:
    """Write the hotspots, the districts, the rising and cooling places, and what they mean."""
    # Made in memory, so that a failure to write is a plain OSError.
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheets, hotspots = _Sheets(book), forecast.hotspots()
        history = forecast.profiles.history.loc[hotspots["hotspot_id"]]
        sheets.add_table("Hotspots", _located(hotspots).assign(**{_SPARKLINE: None}), history)
        if forecast.schedule is not None:
            where = hotspots.filter(["hotspot_id", "district", "rank", "streets", "name"])
            sheets.add_table("Schedule", where.merge(forecast.schedule))
        if forecast.districts is not None:
            sheets.add_table("Districts", values_of(forecast.districts))
        if len(forecast.changes):
            sheets.add_table("Rising and cooling", _located(forecast.changes))
        sheets.add_about(forecast.summary)
    path.write_bytes(content.getvalue())


class _Sheets:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._style = cache(lambda **settings: book.add_format({"valign": "top", **settings}))

    def add_table(
        self, title: str, table: pd.DataFrame, history: pd.DataFrame | None = None
    ) -> None:
        """`history` follows on each row, so that a sparkline is still right after sorting."""
        hidden = table.get(HIDDEN, pd.Series()).str.split(", ")
        if HIDDEN in table:
            blank = [name for name in BLANK_COLUMNS if name in table and table[name].isna().all()]
            table = table.drop(columns=[HIDDEN, *blank])
        leading = [name for name in _LEADING if name in table]
        names = [*leading, *table.columns.difference([*leading, *_IN_ABOUT], sort=False)]
        columns = [table[name] for name in names]
        columns += [] if history is None else [counts for _, counts in history.items()]
        sheet, rows = self._book.add_worksheet(title), len(table)
        for place, column in enumerate(columns):
            self._add_column(sheet, place, column)
        for row, small in enumerate(hidden, 1):
            for name in filter(None, small):
                style = self._style(align="right", indent=1)
                sheet.write_string(row, names.index(name), formatting.HIDDEN, style)
        sheet.set_row(0, 3 * _LINE + 3)
        # Two columns of words would fill a laptop's screen, so only the first stays in view.
        held = _LEADING[:3] if "streets" in names else _LEADING[:4]
        sheet.freeze_panes(1, sum(name in held for name in names))
        sheet.autofilter(0, 0, rows, len(columns) - 1)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.repeat_rows(0)
        # All the hotspots' columns would not be legible on one page.
        sheet.print_area(0, 0, rows, len(names if history is None else leading) - 1)
        lines = np.max([_lines(column, _WIDEST) for column in columns], axis=0)
        for row, count in enumerate(lines.tolist(), 1):
            sheet.set_row(row, count * _LINE + 5)
        if history is not None and history.shape[1]:
            place = names.index(_SPARKLINE)
            sheet.set_column(place, place, 18)
            # As one group: each call takes xlsxwriter milliseconds.
            each = range(1, rows + 1)
            group = {
                "location": [xl_rowcol_to_cell(row, place) for row in each],
                "range": [xl_range(row, len(names), row, len(columns) - 1) for row in each],
            }
            sheet.add_sparkline(
                1, place, group | {"type": "column", "min": 0, "series_color": COLOURS[0]}
            )

    def add_about(self, summary: ForecastSummary) -> None:
        sheet = self._book.add_worksheet("About")
        sheet.set_column(0, 0, 22)
        sheet.set_column(1, 1, _ABOUT_WIDTH)
        sheet.fit_to_pages(1, 0)
        for row, (topic, text) in enumerate(_about(summary)):
            sheet.set_row(row, _lines([text], _ABOUT_WIDTH)[0] * _LINE + 5)
            sheet.write_string(row, 0, topic, self._style(bold=True))
            sheet.write_string(row, 1, _text(text), self._style(text_wrap=True))

    def _add_column(self, sheet: Any, place: int, column: pd.Series) -> None:
        shown, numeric = field(str(column.name)), column.dtype.kind in "iuf"
        heading = self._style(**_HEADING, align="right" if numeric else "left", indent=1)
        sheet.write_string(0, place, _text(shown.heading), heading)
        number = self._style(
            num_format=_FORMATS.get(shown.form, "General"), align="right", indent=1
        )
        words, width = self._style(text_wrap=True, align="left", indent=1), _NARROWEST
        for row, value in enumerate(column.tolist(), 1):
            if pd.isna(value) or value in ("", float("inf")):
                continue
            if numeric:
                sheet.write_number(row, place, value, number)
                width = max(width, len(format(value, shown.form or ".8g")) + 3)
            elif column.name == "flagged_since":
                day = self._style(num_format="d mmm yyyy", align="left", indent=1)
                sheet.write_datetime(row, place, date.fromisoformat(value), day)
                width = 14
            else:
                text = ("no", "yes")[value] if isinstance(value, bool) else str(value)
                sheet.write_string(row, place, _text(text), words)
                width = max(width, len(text) + 3)
        longest_word = max(map(len, shown.heading.split()), default=0)
        sheet.set_column(place, place, min(max(width, longest_word + 4), _WIDEST))


def _located(table: gpd.GeoDataFrame) -> pd.DataFrame:
    longitude, latitude = places(table, DEGREES).round(5).T
    return values_of(table).assign(latitude=latitude, longitude=longitude)


def _lines(cells: Iterable[object], width: int) -> list[int]:
    """How many lines each cell takes. Not every program fits a row to its text."""
    room, texts = width - 3, map(str, cells)
    return [(len(text) > room and len(textwrap.wrap(text, room))) or 1 for text in texts]


def _text(text: str) -> str:
    # XlsxWriter takes text between these tags for its own XML.
    return text + " " * (text.startswith("<r>") and text.endswith("</r>"))


def _about(summary: ForecastSummary) -> Iterator[tuple[str, str]]:
    recent, changes = summary["recent"], summary["changes"]
    yield "Subject", wording.subject(summary)
    yield "Dates", wording.dates(summary)
    yield "Hotspots", wording.hotspot_extent(summary)
    yield "Expected in hotspots", wording.expectation(summary["hotspots"])
    yield "Expected in all", wording.expectation(summary["total"])
    if schedule := summary.get("schedule"):
        yield "Schedule", wording.schedule(schedule)
    yield "90% interval", "The count should fall within it about nine times in ten."
    yield "Recent incidents", f"Those of {recent['first']} to {recent['last']}."
    yield _SPARKLINE, "Each row has its own scale. The counts are in the last columns."
    yield (
        "Rising and cooling",
        changes["reason"]
        or f"{changes['rising']:,} rising and {changes['cooling']:,} cooling, against each "
        "place's own history and the trend of the whole area. Of the places listed, up to "
        f"{changes['false_discovery_rate']:.0%} are chance on average.",
    )
    if summary["shareable"]:
        yield (
            "Shareable",
            f"{wording.sharing(summary)} A history with such a count is left blank.",
        )
    if unlocated := wording.unlocated(summary):
        yield "No places recorded", unlocated
    for warning in wording.cautions(summary):
        yield "Warning", formatting.sentence(warning)
    yield "Responsible use", wording.RESPONSIBLE_USE
