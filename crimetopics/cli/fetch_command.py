"""The command that fetches data.police.uk's street crime."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from crimetopics.cli import printout
from crimetopics.cli.options import option

_WHAT, _SERVICE = "What to fetch", "Service"
_INTERRUPTED = 130


def fetch(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the monthly files.")],
    force: Annotated[
        str | None, option(_WHAT, "NAME", "A police force, such as west-yorkshire.")
    ] = None,
    boundary: Annotated[
        Path | None, option(_WHAT, "FILE", "Or an area of your own, as a GIS file.")
    ] = None,
    since: Annotated[
        str | None, option(_WHAT, "DATE", "The first year or month. Default: the oldest on offer.")
    ] = None,
    until: Annotated[
        str | None, option(_WHAT, "DATE", "The last one. Default: the latest.")
    ] = None,
    category: Annotated[
        list[str] | None, option(_WHAT, "NAME", "Repeat it for several. Default: all.")
    ] = None,
    api_url: Annotated[
        str, option(_SERVICE, "URL", "The service's address.")
    ] = "https://data.police.uk/api",
    timeout: Annotated[float, option(_SERVICE, "SECONDS", "How long to wait for an answer.")] = 60,
) -> None:
    """Fetch street crime from data.police.uk, as a CSV file a month. Run it again to resume."""
    from crimetopics.incidents.police_uk.fetch import fetch_incidents, month_spans

    try:
        fetched = fetch_incidents(
            out,
            force=force,
            boundary=boundary,
            since=since,
            until=until,
            category=category,
            api_url=api_url,
            timeout=timeout,
            progress=True,
        )
    except KeyboardInterrupt:
        print("Stopped. Run the same command to resume.", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None

    lines = [
        ("Months", month_spans(fetched.files)),
        ("Incidents", f"{sum(fetched.incidents.values()):,}"),
    ]
    if fetched.empty_months:
        lines.append(("Empty", f"{month_spans(fetched.empty_months)} (no file)"))
    print(*printout.table(lines), sep="\n")
    print(
        f'\nTo forecast from them:\n\n  crimetopics forecast "{fetched.folder}" '
        f'--boundary "{fetched.boundary or boundary}" --out forecast'
    )
