"""Run a file of jobs on Dask."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path

import pandas as pd

from crimetopics.batch.cluster import Cluster, check_dask, existing_cluster, local_cluster
from crimetopics.batch.dispatch import Dispatch
from crimetopics.batch.jobs_file import Entry, read_jobs
from crimetopics.batch.table import check_table, row_of, write_table
from crimetopics.batch.tasks import Attempt, categories_in, run_quietly
from crimetopics.errors import InputError, check_whole
from crimetopics.forecast.folder import SUMMARY
from crimetopics.io.atomic import holding, recover
from crimetopics.io.output import paths_in
from crimetopics.io.sources import PathLike
from crimetopics.io.text import read_json
from crimetopics.progress import track
from crimetopics.report.formatting import count
from crimetopics.runs.commands import Row
from crimetopics.runs.config import fingerprint, incident_digests, record_of
from crimetopics.threads import available_cores


def run_batch(
    path: PathLike,
    out: PathLike,
    workers: int | None = None,
    scheduler: str | None = None,
    *,
    progress: bool = False,
) -> pd.DataFrame:
    """Run a TOML file's forecasts and backtests, each into a folder within `out`.

    They run on so many local `workers`, by default one to a core, or on the Dask cluster at the
    address `scheduler`. Local workers import the script that starts them, so call this under
    `if __name__ == "__main__":`.

    The table, which is also written as batch.csv, has each job's headline figures and `status`:
    "done", "skipped" if its folder was up to date, or "failed" with an `error`.
    """
    if workers is not None:
        check_whole("workers", workers, 1)
        if scheduler is not None:
            raise InputError(
                "--workers sizes a local cluster, and --scheduler has its own. Give one."
            )
    check_dask()
    folder = Path(out).expanduser().resolve()
    with track("Checking the jobs", show=progress):
        entries = read_jobs(Path(path).expanduser())
    for text in {text for entry in entries for text in entry.job.inputs}:
        if folder.is_relative_to(Path(text).resolve()):
            raise InputError(
                f"{folder} lies within the input {text}, so results would be read as incidents. "
                "Choose another folder with --out."
            )
    jobs = [entry.known_settings() for entry in entries]
    inputs = paths_in(path, {one for job in jobs for one in (*job.inputs, *job.layers())})
    with holding(folder), ExitStack() as stack:
        check_table(folder, inputs)
        return _Batch(entries, folder, workers, scheduler, progress, stack).run(inputs)


class _Batch:
    """One run of a file. Its cluster starts when there is first something to do."""

    def __init__(
        self,
        entries: list[Entry],
        out: Path,
        workers: int | None,
        scheduler: str | None,
        progress: bool,
        stack: ExitStack,
    ) -> None:
        self._entries, self._out, self._progress, self._stack = entries, out, progress, stack
        self._workers, self._scheduler = workers or available_cores(), scheduler
        self._cluster: Cluster | None = None
        self._jobs: dict[str, Entry] = {}
        self._rows: dict[str, Row] = {}
        self._digests = cache(incident_digests)

    def run(self, inputs: list[Path]) -> pd.DataFrame:
        self._fan_out()
        self._check_apart(inputs)
        with track("Looking for finished jobs", show=self._progress):
            for name, entry in self._jobs.items():
                if name not in self._rows:
                    self._rows[name] = self._first_row(name, entry)
        tasks = {
            name: partial(run_quietly, entry.job, self._out / name)
            for name, entry in self._jobs.items()
            if self._rows[name]["status"] == "unfinished"
        }
        try:
            for done, (name, outcome) in enumerate(self._do("Running", tasks, len(tasks)), 1):
                status = "done" if outcome.error is None else "failed"
                self._rows[name] = row_of(name, self._jobs[name], status, outcome)
                if self._progress:
                    lines = f"[{done}/{len(tasks)}] {name}: {status}", outcome.trace
                    print(*filter(None, lines), sep="\n", file=sys.stderr)
        finally:
            # After Ctrl-C too, so that the table never speaks for an earlier run.
            table = write_table(map(self._rows.__getitem__, self._jobs), self._out)
        return table

    def _fan_out(self) -> None:
        surveys = {
            str(number): partial(categories_in, entry.known_settings())
            for number, entry in enumerate(self._entries)
            if entry.pools is None
        }
        found = dict(self._do("Listing the categories of", surveys, self._workers))
        for number, entry in enumerate(self._entries):
            survey = found.get(str(number), Attempt())
            pools = entry.pools or [[name] for name in survey.value or ()]
            for name in entry.fanned_out(pools, self._jobs):
                if survey.error is not None:
                    self._rows[name] = row_of(name, entry, "failed", survey)

    def _check_apart(self, inputs: list[Path]) -> None:
        """Refuse to let one job replace what another reads."""
        for path in map(Path.resolve, inputs):
            entry = self._jobs.get(path.parent.name) if path.parent.parent == self._out else None
            if entry and path.name in entry.job.command.folder.names:
                raise InputError(
                    f"the job {path.parent.name} would replace {path}, which is one of the "
                    "batch's inputs. Read a copy of it, or choose another folder with --out."
                )

    def _first_row(self, name: str, entry: Entry) -> Row:
        """That of the job's folder, if it is whole and of these same settings and files."""
        recover(folder := self._out / name)
        with suppress(OSError, ValueError, LookupError, TypeError):
            summary = read_json(folder / SUMMARY)
            whole = all((folder / file).exists() for file in entry.job.command.folder.files)
            if whole and summary["job_digest"] == fingerprint(record_of(entry.job, self._digests)):
                return row_of(
                    name, entry, "skipped", Attempt(summary, warnings=summary["warnings"])
                )
        return row_of(name, entry, "unfinished", Attempt())

    def _do(
        self, doing: str, tasks: Mapping[str, Callable[[], object]], most_workers: int
    ) -> Iterator[tuple[str, Attempt]]:
        if not tasks:
            return
        if self._cluster is None:
            jobs = [entry.known_settings() for entry in self._entries]
            with track("Starting the cluster", show=self._progress):
                self._cluster = self._stack.enter_context(
                    local_cluster(min(self._workers, most_workers))
                    if self._scheduler is None
                    else existing_cluster(self._scheduler, jobs, self._out)
                )
        doing = (
            f"{doing} {count(len(tasks), 'job')} on {count(len(self._cluster.workers()), 'worker')}"
        )
        with track(doing, len(tasks), show=self._progress) as advance:
            for ended in Dispatch(self._cluster, tasks):
                advance(1)
                yield ended
