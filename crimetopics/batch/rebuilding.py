"""Work out the job of a summary that has none: one saved from Python, or a shareable one."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from crimetopics.batch.options import OPTIONS
from crimetopics.batch.record import Record
from crimetopics.errors import InputError
from crimetopics.forecast.periods import Unit
from crimetopics.incidents.values import as_span
from crimetopics.report.wording import Summary
from crimetopics.sampling import Priors


def rebuild(summary: Summary, path: Path) -> tuple[Record, dict[str, str]]:
    """As much of a record as the summary tells, and a description of each setting it lacks."""
    told, options = summary["settings"], OPTIONS[summary["kind"]]
    if told.get("priors", asdict(Priors())) != asdict(Priors()):
        raise InputError(f"{path} has its own priors, which only Python can set. Repeat it there.")
    values = told | summary["reading"] | {"boundary": summary["study_area"]["boundary"]}
    values |= {"lam": told.get("lambda"), "random_state": summary["seed"]}
    values["shareable"] = summary.get("shareable")
    unit = Unit.described(told)
    last = as_span("data_end", summary["data_end"]).asfreq(unit.freq)
    if told.get("start") == unit.label(last + 1):
        # That is the default, which moves on with newer incidents.
        del values["start"]
    settings: dict[str, Any] = {
        name: values[option.field]
        for name, option in options.items()
        if values.get(option.field) not in (None, [])
    }

    lacking = {}
    if settings.pop("weights", None):
        lacking["weights"] = "the categories' weights"
    if names := settings.pop("covariate", None):
        lacking["covariate"] = f"the covariates ({', '.join(names)})"
    if settings["cells"] == "polygons":
        lacking["cells"] = "your own " + settings.pop("cells")
    if summary.get("population"):
        lacking["population"] = "the layer of residents"
    if "excluded_point" in summary["dropped"] and "exclude-point" not in settings:
        lacking["exclude-point"] = "the excluded points"
    if "keep_points" in summary.get("withheld", ()):
        lacking["keep-point"] = "the points that are no placeholders"
    if "where" in summary.get("withheld", ()):
        lacking["where"] = "the conditions " + " and ".join(settings.pop("where"))
    for name, what in ("boundary", "boundary"), ("areas", "districts"), ("own-map", "own map"):
        if name in settings:
            # A layer that was a table in Python has a description in place of a path.
            named = settings.pop(name).removeprefix("the map ")
            file, mark, layer = named.rpartition("#")
            if found := _find(named, path):
                settings[name] = found
            elif mark and (found := _find(file, path)):
                settings[name] = f"{found}#{layer}"
            else:
                lacking[name] = f"the {what}" + f" ({named})" * bool(Path(named).suffix)

    digests = {file["name"]: file["sha256"] for file in summary["input_files"]}
    inputs = list(dict.fromkeys(_find(name, path) for name in digests))
    if "filtered_out" in summary["dropped"]:
        lacking["input"] = "a file of just the rows that were kept in Python"
    elif not inputs or None in inputs:
        lacking["input"] = "the incidents" + (f" ({next(iter(digests))})" if digests else "")
    record = {
        "inputs": [] if "input" in lacking else inputs,
        "settings": settings,
        "files": {"input": digests} if digests else {},
        "versions": {"crimetopics": summary["version"]},
    }
    return record, lacking


def _find(name: str, summary: Path) -> str | None:
    """The file of this name, or the archive that holds it, from here or from above the summary."""
    for folder in Path.cwd(), *summary.absolute().parents:
        path = folder / Path(name).expanduser()
        if found := next((part for part in (path, *path.parents) if part.is_file()), None):
            return str(found)
    return None
