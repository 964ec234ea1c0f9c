"""The command that runs a file of jobs."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from crimetopics.cli import options, printout
from crimetopics.report.formatting import count, expectation

Row = dict[str, Any]


def batch(
    jobs: Annotated[Path, typer.Argument(metavar="JOBS.toml", help="The forecasts and backtests.")],
    out: options.Out,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Jobs at a time. Default: one to a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use this Dask cluster instead.")
    ] = None,
) -> None:
    """Run many areas and categories from one file. Run it again to resume."""
    from crimetopics.batch.batch import run_batch
    from crimetopics.batch.tasks import TABLE_FILE
    from crimetopics.forecast.summaries import records

    try:
        rows = records(run_batch(jobs, out, workers, scheduler, progress=True))
    except KeyboardInterrupt:
        print("Stopped. Run the same command to resume.", file=sys.stderr)
        raise typer.Exit(options.INTERRUPTED) from None
    paragraphs = "\n".join(_lines(rows)), "\n".join(_ending(rows))
    print(*paragraphs, printout.written(out.expanduser(), [TABLE_FILE]), sep="\n\n")
    if any(row["status"] == "failed" for row in rows):
        raise typer.Exit(1)


def _lines(rows: list[Row]) -> Iterator[str]:
    width = max(len(row["job"]) for row in (*rows, {"job": "Job"})) + 2
    yield f"{'Job':<{width}}{'Status':<9}Result"
    for row in rows:
        yield f"{row['job']:<{width}}{row['status']:<9}{_headline(row)}"


def _headline(row: Row) -> str:
    if row["error"] is not None:
        return " ".join(row["error"].split())
    if row["kind"] == "backtest":
        return (
            f"{row['result']}: caught {row['hit_rate']:.1%} in {100 * row['coverage']:g}% of the "
            f"area, against {row['baseline_hit_rate']:.1%} for {row['baseline']}"
        )
    share = row["expected_in_hotspots"] / row["expected"]
    return (
        f"expects {expectation(row)}, {share:.0%} of them in {count(row['hotspots'], 'hotspot')}"
        + "; not converged" * (row["converged"] is False)
    )


def _ending(rows: list[Row]) -> Iterator[str]:
    statuses = [row["status"] for row in rows]
    done, skipped, failed = map(statuses.count, ("done", "skipped", "failed"))
    yield f"{count(len(rows), 'job')}: {done:,} done, {skipped:,} up to date, {failed:,} failed."
    if warned := sum(row["warnings"] is not None for row in rows):
        yield f"The table has the warnings of {count(warned, 'job')}."
