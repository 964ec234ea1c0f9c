"""Fill a template, and seal the page so that it can run and fetch nothing but tiles."""

import base64
import hashlib
import io
import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import unquote

import jinja2
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crimetopics.errors import InputError
from crimetopics.report import formatting

WIDE = (12.0, 3.6)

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

Record = dict[str, Any]


def page(
    template: str,
    *,
    styles: Sequence[str] = (),
    scripts: Sequence[str] = (),
    image_hosts: Sequence[str] = (),
    title: str | None = None,
    **values: Any,
) -> str:
    """A whole page, with these static files inside it. Its policy allows them alone, by hash.

    A `title` takes the place of the subject in its heading.
    """
    style = "\n".join(map(static, ["page.css", *styles]))
    script = "\n".join(map(static, scripts))
    policy = {
        "default-src": "'none'",
        "script-src": _hash(script) if script else "'none'",
        "style-src": _hash(style),
        "img-src": " ".join(["data:", *image_hosts]),
        "base-uri": "'none'",
        "form-action": "'none'",
    }
    return fragment(
        template,
        policy="; ".join(f"{name} {sources}" for name, sources in policy.items()),
        style=Markup(style),
        script=Markup(script),
        title=title,
        version=version("crimetopics"),
        **values,
    )


def fragment(template: str, **values: Any) -> str:
    """A filled template. Every value is escaped."""
    text = _environment().get_template(template).render(values)
    # A file's name may hold bytes that are not text, which could not be written.
    return text.encode("utf-8", "replace").decode()


def chart(draw: Callable[[Axes], object], size: tuple[float, float] = (5.8, 3.6)) -> str:
    """What `draw` puts on fresh axes, as the source of an image."""
    figure = Figure(size, layout="constrained")
    ax = figure.add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    draw(ax)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=170)
    return f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"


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


@cache
def static(name: str) -> str:
    """A packaged file's text, less any pointer to a source map that is not packaged."""
    text = (files(__package__) / "static" / name).read_text("utf-8")
    return re.sub(r"//# sourceMappingURL=.*", "", text)


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= formatting.FILTERS
    environment.globals |= {"formatting": formatting, "static": static}
    return environment
