"""Fetch an area's months into a folder, resuming whatever an earlier run began."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import pandas as pd
import shapely

from crimetopics.errors import InputError, Notice, suggestion, warn
from crimetopics.incidents.layers import BoundaryLike, read_boundary
from crimetopics.incidents.police_uk.areas import Tiler, write_outline
from crimetopics.incidents.police_uk.folder import Cache, MonthlyFolder, digest
from crimetopics.incidents.police_uk.service import (
    ALL_CRIME,
    PausedError,
    Service,
    ServiceError,
    connect,
)
from crimetopics.incidents.values import as_span
from crimetopics.io.atomic import holding
from crimetopics.io.sources import PathLike
from crimetopics.options import with_keywords
from crimetopics.progress import track
from crimetopics.settings.incidents import FetchSettings
from crimetopics.warning_codes import Code

_DOWNLOADS = "Earlier months are in the zips at https://data.police.uk/data/archive/."

# Below this many incidents a month, chance alone can halve the count. No force records so few.
_STEADY_COUNT = 50
# The rim is about this share of the area. Neighbouring forces' incidents lie there.
_RIM, _MOST_ON_RIM, _FEWEST_TO_PLACE = 0.2, 0.9, 10

_UNITED_KINGDOM = shapely.box(-9, 49, 2.5, 61.5)
_CACHE = ".fetch-cache"
# One month can fail on its own, as when the oldest is withdrawn. Two in a row mean an outage.
_FAILURES_IN_A_ROW = 2


@dataclass(frozen=True)
class Fetched:
    """What a fetch left in `folder`.

    `files` and `incidents` are keyed by month, and include months that were already there.
    `empty_months` were listed by the service but held nothing, and have no file. `boundary` is
    the file with the force's outline, if a force was asked for.
    """

    folder: Path
    files: dict[str, Path]
    incidents: dict[str, int]
    empty_months: list[str]
    boundary: Path | None
    warnings: list[str]


@with_keywords()
def fetch_incidents(
    out: PathLike,
    *,
    settings: FetchSettings,
    sleep: Callable[[float], None] = time.sleep,
    clock: Callable[[], float] = time.monotonic,
) -> Fetched:
    """Fetch data.police.uk's street crime into `out`, as a CSV file a month for `read_incidents`.

    `sleep` and `clock`, which are in seconds, pace the requests.

    A month that cannot be completed gets no file, and ServiceError (an InputError) is raised. The
    same call then resumes, as it does after an interruption.
    """
    force, boundary, category = settings.force, settings.boundary, settings.category
    since, until, progress = settings.since, settings.until, settings.progress
    first = None if since is None else as_span("since", since)
    last = None if until is None else as_span("until", until)
    if first is not None and last is not None and first.start_time > last.end_time:
        raise InputError(f"--since {first} is after --until {last}. Swap them.")
    path = Path(out).expanduser()
    area = None if boundary is None else _read_area(boundary)
    asked = [category] if isinstance(category, str) else category or ()
    cache, outline = Cache(path / _CACHE), None
    record: list[Notice] = []

    with holding(path), connect(settings.api_url, settings.timeout, sleep, clock) as connection:
        service = Service(connection)
        try:
            listed = service.months()
            months = _choose_months(first, last, listed, record)
            names = service.categories(listed[-1])
            slugs = _choose_categories(asked, names)
            release = cache.within(connection.url, service.edition())
            if force is None:
                folder = MonthlyFolder(path, connection.url, None, slugs)
            else:
                force = _choose_force(force, service.forces())
                folder = MonthlyFolder(path, connection.url, force, slugs)
                folder.check()
                # Neighbourhoods are redrawn now and then. Later months keep the first outline.
                if not (outline := path / f"{force}-boundary.kml").exists():
                    write_outline(service, force, outline, release.within(force), progress)
                area = _read_area(outline)
        except ServiceError as error:
            raise ServiceError(
                f"{error} No month was fetched. Check the connection and --api-url, or wait for "
                "the service, then run the same command to resume."
            ) from error
        folder = replace(folder, outline=digest(shapely.to_wkt(shapely.normalize(area), 6)))
        folder.claim()
        tiler = Tiler(service, area, release.within(folder.outline))
        empty = _fetch_months(tiler, folder, months, names, record, progress)
        cache.clear()

    held = {month: folder.rows(month) for month in months if month not in empty}
    if not held:
        raise InputError(
            f"the service has no incidents for this area in {month_spans(months)}, so no "
            "month was written. Check the area, the months and the category. Scotland is not "
            "covered, and some forces have gaps."
        )
    for gap in _signs_of_gaps(held, area, force is not None and slugs == [ALL_CRIME]):
        warn(Notice(Code.MONTHS_UNAVAILABLE, gap), record)
    files = {month: folder.file(month) for month in held}
    incidents = {month: len(rows) for month, rows in held.items()}
    return Fetched(path, files, incidents, empty, outline, [notice.message for notice in record])


def _read_area(boundary: BoundaryLike) -> shapely.Geometry:
    area = read_boundary(boundary)
    if not _UNITED_KINGDOM.contains(area):
        west, south, east, north = area.bounds
        raise InputError(
            f"the boundary spans longitudes {west:.2f} to {east:.2f} and latitudes {south:.2f} to "
            f"{north:.2f}, but data.police.uk covers only England, Wales and Northern Ireland. "
            "Give an area there, or check the file's coordinate system."
        )
    shapely.prepare(area)
    return area


def _fetch_months(
    tiler: Tiler,
    folder: MonthlyFolder,
    months: Sequence[str],
    names: Mapping[str, str],
    record: list[Notice],
    progress: bool,
) -> list[str]:
    """Write each month that has no file yet, and return those that are empty."""
    wanted = [month for month in months if not folder.file(month).exists()]
    empty, in_a_row = [], 0
    failure: tuple[str, ServiceError] | None = None
    with track("Fetching months", len(wanted), show=progress and bool(wanted)) as advance:
        for month in wanted:
            try:
                crimes = tiler.gather(month, folder.categories)
            except ServiceError as error:
                failure, in_a_row = (month, error), in_a_row + 1
                if in_a_row == _FAILURES_IN_A_ROW or isinstance(error, PausedError):
                    break
            else:
                in_a_row = 0
                if crimes:
                    folder.write(month, crimes, names)
                else:
                    empty.append(month)
                tiler.forget(month)
            advance(1)
    if empty:
        message = (
            f"the service lists {month_spans(empty)} but has no incidents then for this "
            "area. Forces do miss months, so no file was written, and the next run asks again."
        )
        warn(Notice(Code.MONTHS_UNAVAILABLE, message), record)
    if failure:
        lacking = [one for one in wanted if one not in empty and not folder.file(one).exists()]
        raise ServiceError(
            f"could not fetch {month_spans(lacking)}, so {folder.path} has no file for "
            f"{'it' if len(lacking) == 1 else 'them'}. For {failure[0]}, {failure[1]} "
            "Finished months and tiles are kept: run the same command later to resume."
        ) from failure[1]
    return empty


def _choose_force(asked: str, forces: Mapping[str, str]) -> str:
    """The id of a force, given by its id or its name."""
    return _choose("--force", asked, forces, shown={force: force for force in forces})


def _choose_categories(asked: Iterable[str], categories: Mapping[str, str]) -> list[str]:
    """The slugs to request. The service would answer an unknown one with all crime."""
    offered = {ALL_CRIME: "All crime", **categories}
    slugs = {_choose("--category", name, offered, shown=offered) for name in asked}
    return [ALL_CRIME] if not slugs or ALL_CRIME in slugs else sorted(slugs)


def _choose_months(
    since: pd.Period | None, until: pd.Period | None, listed: Sequence[str], record: list[Notice]
) -> list[str]:
    """The listed months in a span. The service would answer a future one with no crimes."""
    first = listed[0] if since is None else str(since.asfreq("M", "start"))
    last = listed[-1] if until is None else str(until.asfreq("M", "end"))
    offer = f"It has {month_spans(listed)}." + f" {_DOWNLOADS}" * (min(first, last) < listed[0])
    months = [month for month in listed if first <= month <= last]
    if not months:
        raise InputError(
            f"the service has no month from {since or 'its start'} to {until or 'its end'}. "
            f"{offer} Change --since or --until."
        )
    if absent := set(map(str, pd.period_range(first, last, freq="M"))) - set(months):
        message = f"the service does not list {month_spans(absent)}. {offer}"
        warn(Notice(Code.MONTHS_UNAVAILABLE, message), record)
    return months


def month_spans(months: Iterable[str]) -> str:
    """Such as "2024-01 to 2024-03, 2024-07"."""
    runs: list[list[str]] = []
    for month in sorted(months):
        if runs and pd.Period(runs[-1][-1], "M") + 1 == pd.Period(month, "M"):
            runs[-1].append(month)
        else:
            runs.append([month])
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)


def _choose(flag: str, asked: str, names: Mapping[str, str], shown: Mapping[str, str]) -> str:
    spellings = {_key(text): slug for slug, name in names.items() for text in (name, slug)}
    if (key := _key(asked)) in spellings:
        return spellings[key]
    hint = suggestion(
        key, {text: shown[slug] for text, slug in spellings.items()}, "Give one of those."
    )
    raise InputError(
        f'the service does not know {flag} "{asked}". It has: {", ".join(shown.values())}. {hint}'
    )


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", str(name).replace("&", "and")).casefold()


def _signs_of_gaps(
    months: Mapping[str, pd.DataFrame], area: shapely.Geometry, whole_force: bool
) -> Iterator[str]:
    """Signs that a force missed some of these months. A `whole_force` is all crime in its area.

    Such a month is seldom empty, because the railway police and neighbouring forces still report.
    """
    if sign := _sign_of_absence(months, area, whole_force):
        yield (
            f"in {month_spans(months)}, {sign}. The force may have sent nothing for the whole "
            "span, and a forecast would then show only other forces' incidents. Check "
            "https://data.police.uk/changelog/ before using these files."
        )
        return
    usual = median(map(len, months.values()))
    for month, rows in months.items():
        if rows["railway"].all():
            sign = "only British Transport Police's incidents"
        elif usual >= _STEADY_COUNT and len(rows) < usual / 2:
            sign = f"{len(rows):,} incidents, against a usual {usual:,.0f}"
        else:
            continue
        yield (
            f"{month} has {sign}. The force may have missed that month: if so, delete its file "
            "before forecasting."
        )


def _sign_of_absence(
    months: Mapping[str, pd.DataFrame], area: shapely.Geometry, whole_force: bool
) -> str | None:
    """No month then stands out from the rest, so each is judged by what it holds."""
    rows = pd.concat(months.values())
    others = rows[~rows["railway"]]
    fullest = max(int((~month["railway"]).sum()) for month in months.values())
    if len(rows) and all(month["railway"].mean() >= 0.5 for month in months.values()):
        railway = len(rows) - len(others)
        return f"{railway:,} of the {len(rows):,} incidents are British Transport Police's"
    core = area.buffer(-_RIM * area.area / area.length)
    on_rim = int((~shapely.contains_xy(core, others["x"], others["y"])).sum())
    if len(others) >= _FEWEST_TO_PLACE and on_rim > _MOST_ON_RIM * len(others):
        return f"{on_rim:,} of the {len(others):,} incidents off the railway lie by the border"
    if whole_force and len(months) > 1 and fullest < _STEADY_COUNT:
        return f"no month has more than {fullest:,} incidents off the railway"
    return None
