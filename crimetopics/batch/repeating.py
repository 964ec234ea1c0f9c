"""Make a run's job again from its summary, and say what has changed since."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from crimetopics.batch.job import Job
from crimetopics.batch.options import INPUT, OPTIONS
from crimetopics.batch.rebuilding import rebuild
from crimetopics.batch.record import Digests, Record
from crimetopics.errors import InputError, warn
from crimetopics.forecast.issued import SUMMARY
from crimetopics.report.wording import Summary
from crimetopics.storage.atomic import recover
from crimetopics.storage.documents import read_json

_MOST_NAMED = 3


@dataclass(frozen=True)
class Earlier:
    """A run to repeat. `lacking` describes each setting that its summary could not hold."""

    path: Path
    job: Job
    lacking: dict[str, str]
    files: dict[str, Digests]
    versions: dict[str, str]
    input_digest: str | None

    @classmethod
    def read(cls, path: Path, kind: str) -> Self:
        """From the summary of a run of this kind, or its folder."""
        path = path.expanduser()
        path = path / SUMMARY if path.is_dir() else path
        recover(path.parent)
        try:
            summary = read_json(path)
            _check_kind(summary, path, kind)
            record, lacking = (summary["job"], {}) if "job" in summary else rebuild(summary, path)
            files = {name: _texts(digests) for name, digests in record["files"].items()}
            job, versions = _job(record, kind, path), _texts(record["versions"])
            return cls(path, job, lacking, files, versions, summary["input_digest"])
        except InputError:
            raise
        except OSError as error:
            raise InputError(
                f"cannot read {path} ({error.strerror}). Give --config a run's {SUMMARY}."
            ) from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{path} is damaged, or is not the {SUMMARY} of a run ({cause}). Give a whole "
                "one, or give INPUT and the options without --config."
            ) from error

    def again(self, inputs: list[str], given: Mapping[str, Any]) -> Job:
        """The run's job, in which any inputs and settings that are given take precedence."""
        job = replace(self.job.changed(given), inputs=inputs or self.job.inputs)
        named = {*given, *["input"] * bool(inputs)}
        if wanted := [
            f"{what} {_how(name)}" for name, what in self.lacking.items() if name not in named
        ]:
            raise InputError(
                f"{self.path} was saved from Python or to be shared, so it does not name all its "
                f"files. Give {'; '.join(wanted)}."
            )
        if moved := [f"{path} {_how(name)}" for name, path in job.missing() if name not in named]:
            raise InputError(
                f"the run of {self.path} read files that are no longer there. Give the new place "
                f"of {'; '.join(moved)}."
            )
        return job

    def compare(self, record: Record) -> None:
        """Warn of files and versions that are not the run's. A file may have moved."""
        for name, before in self.files.items():
            if changes := _changes(before, record["files"].get(name, {})):
                what = "the input" if name == "input" else f"--{name}"
                warn(f"{what} is not as it was in {self.path}: {changes}.", [])
        if others := [
            f"{name} {record['versions'][name]} (then {before})"
            for name, before in self.versions.items()
            if record["versions"].get(name, before) != before
        ]:
            warn(
                f"the versions are not those of {self.path}, so the result may differ: "
                f"{', '.join(others)}.",
                [],
            )

    def compare_incidents(self, summary: Summary) -> None:
        """Warn if other incidents were used, whether the files or the settings caused it."""
        digests = {summary["input_digest"], self.input_digest}
        if None not in digests and len(digests) > 1:
            warn(f"the incidents used are not those of {self.path}.", [])


def _check_kind(summary: Summary, path: Path, kind: str) -> None:
    found = summary["kind"]
    if found in OPTIONS and found != kind:
        raise InputError(f"{path} is of a {found}. Repeat it with `crimetopics {found} --config`.")
    if found != kind:
        raise InputError(
            f'{path} is of the kind "{found}", and --config repeats only a forecast or a '
            "backtest. Run the command that wrote it again."
        )
    diagnostics = summary.get("diagnostics") or {}
    fits = diagnostics.get("categories", {"": diagnostics}).values()
    if summary.get("updated") or any(fit.get("updates") for fit in fits):
        raise InputError(
            f"{path} is of an update, which rests on an earlier run's model. Run `crimetopics "
            "update` on that run again, or give --config that run's summary to fit afresh."
        )


def _job(record: Record, kind: str, path: Path) -> Job:
    if unknown := sorted(record["settings"].keys() - OPTIONS[kind].keys()):
        raise InputError(
            f"{path} has settings that this version lacks: {', '.join(unknown)}. Install "
            f"crimetopics {record['versions']['crimetopics']}, which wrote it."
        )
    try:
        settings = {
            name: OPTIONS[kind][name].checked(value) for name, value in record["settings"].items()
        }
        return Job(kind, INPUT.checked(record["inputs"]), settings)
    except InputError as error:
        raise InputError(f"in {path}, {error}") from error


def _texts(table: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in table.items()}


def _how(name: str) -> str:
    return "as INPUT" if name == "input" else f"with --{name}"


def _changes(before: Digests, now: Digests) -> str:
    old, new = set(before.values()), set(now.values())
    changes = [
        f"{path} {'has changed' if path in before else 'is new'}"
        for path, digest in now.items()
        if digest not in old
    ]
    changes += [
        f"{path} is no longer read"
        for path, digest in before.items()
        if digest not in new and path not in now
    ]
    more = len(changes) - _MOST_NAMED
    return ", ".join(changes[:_MOST_NAMED]) + f", and {more:,} more" * (more > 0)
