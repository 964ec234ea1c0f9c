"""A tile server for the background of a report's map."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from crimetopics.errors import InputError

_EXAMPLE = "https://tiles.example.org/{z}/{x}/{y}.png"
# The host goes into the page's security policy, so it may hold nothing but a name and a port.
_TEMPLATE = re.compile(
    r"(?P<origin>https?://(?P<host>(\{s\}\.)?[a-z0-9-]+(\.[a-z0-9-]+)*)(:\d{1,5})?)"
    r"""(?P<path>/[^\s"'<>\\#]*)(#(?P<credit>.*))?""",
    re.IGNORECASE | re.ASCII,
)
_FIELDS = ("{z}", "{x}", "{y}", "{-y}", "{r}")
# Its tile usage policy requires a Referer header, and it blocks requests that have none.
_OPENSTREETMAP = (".openstreetmap.org", ".osm.org")


class Tiles(NamedTuple):
    """A tile server: its URL template, who is told, the origins to allow and the credit to show.

    A page that is opened from a file cannot send a Referer, so it leaves a server that needs one
    alone.
    """

    url: str
    host: str
    origins: list[str]
    credit: str
    needs_referer: bool


def check_tiles(template: str) -> Tiles:
    """Read a URL template. Whatever follows a # is the credit that the tiles' licence asks for."""
    found = _TEMPLATE.fullmatch(template) if isinstance(template, str) else None
    if not found:
        raise InputError(
            f"tiles is {template!r}, which is not a web address without a password. Give one such "
            f"as {_EXAMPLE}"
        )
    origin, path, host = found["origin"], found["path"], found["host"].removeprefix("{s}.").lower()
    complete = "{z}" in path and "{x}" in path and ("{y}" in path or "{-y}" in path)
    if not complete or re.search("[{}]", re.sub("|".join(map(re.escape, _FIELDS)), "", path)):
        raise InputError(
            f"tiles is {template!r}. It needs {{z}}, {{x}} and {{y}}, and any other field filled "
            f"in, as in {_EXAMPLE}"
        )
    known = f".{host}".endswith(_OPENSTREETMAP)
    usual = "© OpenStreetMap contributors" if known else f"Tiles from {host}"
    origins = sorted({origin.replace("{s}", letter) for letter in "abc"})
    return Tiles(origin + path, host, origins, unquote(found["credit"] or "") or usual, known)
