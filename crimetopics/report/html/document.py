"""Fill a template, and seal the page so that it can run and fetch nothing but tiles."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from crimetopics.report import formatting, wording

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


def image_source(picture: bytes) -> str:
    """A PNG, as what a page gives in place of its address."""
    return f"data:image/png;base64,{base64.b64encode(picture).decode()}"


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
        optimized=False,  # A template is compiled for one use.
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= formatting.FILTERS
    environment.globals |= {"formatting": formatting, "wording": wording, "static": static}
    return environment
