"""Fetch an area's months into a folder, resuming whatever an earlier run began."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import shapely

from crimetopics.errors import InputError, check_positive, warn
from crimetopics.incidents.boundary import BoundaryLike, read_boundary
from crimetopics.incidents.fetching import choices
from crimetopics.incidents.fetching.connection import PausedError, ServiceError, connect
from crimetopics.incidents.fetching.disk import Cache, digest
from crimetopics.incidents.fetching.folder import Folder
from crimetopics.incidents.fetching.force_outline import write_outline
from crimetopics.incidents.fetching.gaps import signs_of_gaps
from crimetopics.incidents.fetching.service import ALL_CRIME, Service
from crimetopics.incidents.fetching.tiles import Tiler
from crimetopics.incidents.sources import PathLike
from crimetopics.incidents.values import as_span
from crimetopics.progress import track
from crimetopics.storage.atomic import holding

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


def fetch_incidents(
    out: PathLike,
    *,
    force: str | None = None,
    boundary: BoundaryLike | None = None,
    since: object = None,
    until: object = None,
    category: str | Iterable[str] | None = None,
    api_url: str = "https://data.police.uk/api",
    timeout: float = 60,
    progress: bool = False,
    sleep: Callable[[float], None] = time.sleep,
    clock: Callable[[], float] = time.monotonic,
) -> Fetched:
    """Fetch data.police.uk's street crime into `out`, as a CSV file a month for `read_incidents`.

    The area is a `force`, by its id or name, or a `boundary`: a GIS file or a GeoDataFrame. `since`
    and `until` are years or months, both inclusive; by default every month on offer is fetched.
    `category` is one or several names or slugs. `timeout` is in seconds, as are `sleep` and
    `clock`, which pace the requests.

    A month that cannot be completed gets no file, and ServiceError (an InputError) is raised. The
    same call then resumes, as it does after an interruption.
    """
    if (force is None) == (boundary is None):
        raise InputError("the area is not clear. Give either --force NAME or --boundary FILE.")
    first = None if since is None else as_span("since", since)
    last = None if until is None else as_span("until", until)
    if first is not None and last is not None and first.start_time > last.end_time:
        raise InputError(f"--since {first} is after --until {last}. Swap them.")
    check_positive("timeout", timeout)
    path = Path(out).expanduser()
    area = None if boundary is None else _read_area(boundary)
    asked = [category] if isinstance(category, str) else category or ()
    cache, outline = Cache(path / _CACHE), None
    record: list[str] = []

    with holding(path), connect(api_url, timeout, sleep, clock) as connection:
        service = Service(connection)
        try:
            listed = service.months()
            months = choices.choose_months(first, last, listed, record)
            names = service.categories(listed[-1])
            slugs = choices.choose_categories(asked, names)
            release = cache.within(connection.url, service.edition())
            if force is None:
                folder = Folder(path, connection.url, None, slugs)
            else:
                force = choices.choose_force(force, service.forces())
                folder = Folder(path, connection.url, force, slugs)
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
            f"the service has no incidents for this area in {choices.month_spans(months)}, so no "
            "month was written. Check the area, the months and the category. Scotland is not "
            "covered, and some forces have gaps."
        )
    for gap in signs_of_gaps(held, area, force is not None and slugs == [ALL_CRIME]):
        warn(gap, record)
    files = {month: folder.file(month) for month in held}
    incidents = {month: len(rows) for month, rows in held.items()}
    return Fetched(path, files, incidents, empty, outline, record)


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
    folder: Folder,
    months: Sequence[str],
    names: Mapping[str, str],
    record: list[str],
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
        warn(
            f"the service lists {choices.month_spans(empty)} but has no incidents then for this "
            "area. Forces do miss months, so no file was written, and the next run asks again.",
            record,
        )
    if failure:
        lacking = [one for one in wanted if one not in empty and not folder.file(one).exists()]
        raise ServiceError(
            f"could not fetch {choices.month_spans(lacking)}, so {folder.path} has no file for "
            f"{'it' if len(lacking) == 1 else 'them'}. For {failure[0]}, {failure[1]} "
            "Finished months and tiles are kept: run the same command later to resume."
        ) from failure[1]
    return empty
