"""Fan a file's jobs out over their categories, and give each a folder of its own."""

import re
import unicodedata
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from crimetopics.batch.job import Job

_JOB = "{job}"
# In bytes. Windows allows 260 characters for a whole path.
_LONGEST = 80
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")


@dataclass(frozen=True)
class Entry:
    """A job in one area. It runs once for each of `pools`, or with None for every category."""

    name: str
    area: str
    job: Job
    pools: list[list[str]] | None

    def known_settings(self) -> Job:
        """The job, less the settings that wait for the name of its folder."""
        settings = {name: one for name, one in self.job.settings.items() if _JOB not in str(one)}
        return replace(self.job, settings=settings)

    def fanned_out(self, pools: Sequence[list[str]], taken: dict[str, "Entry"]) -> list[str]:
        """Add an entry for each pool to `taken`, under a new folder's name. Give those names."""
        names = []
        for pool in pools or [[]]:
            job = self.job.changed({"category": pool} if pool else {})
            names.append(name := folder_name(self._words(job, pool), taken))
            taken[name] = replace(self, job=job.filled(_JOB, name))
        return names

    def _words(self, job: Job, pool: list[str]) -> str:
        if self.name:
            return " ".join([self.name, self.area, *pool])
        place = self.area or Path(job.inputs[0]).name.partition(".")[0]
        kind = job.kind * (job.kind != "forecast")
        return " ".join([place, *job.settings.get("category", ()), kind])


def folder_name(words: str, taken: Container[str]) -> str:
    """Lower-case words and hyphens, which every file system takes and tells from those `taken`."""
    plain = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", words).casefold()))
    name = plain.encode()[:_LONGEST].decode(errors="ignore").strip("-") or "job"
    name += "-job" * bool(_DEVICE.fullmatch(name))
    numbered = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(one for one in numbered if one not in taken)
