"""Keep a backtest's finished periods, so that an interrupted one can go on from them."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

from crimetopics.errors import InputError
from crimetopics.evaluation.comparison import FoldResult, Layouts
from crimetopics.forecast.plan import Plan
from crimetopics.incidents.selection import Rows
from crimetopics.io.archive import reading_archive, write_archive
from crimetopics.io.atomic import clear_scratch
from crimetopics.io.output import check_model_path, replacing_model

_KIND, _PATTERN = "backtest period", "period-*.crimetopics"
_TABLES = ("intervals", "calibration", "layouts")


class Checkpoints:
    """Files in `folder`, or nowhere if it is None. One made from other inputs is not used."""

    def __init__(
        self, folder: Path | None, plan: Plan, rows: Rows, layouts: Layouts, about: dict[str, Any]
    ) -> None:
        self._folder = folder
        self._key = "" if folder is None else _fingerprint(plan, rows, layouts, about)

    def find(self, period: str) -> FoldResult | None:
        """The period's outcome, if a whole one was kept by this same backtest."""
        if self._folder is None:
            return None
        check_model_path(path := self._folder / _name(period))
        with suppress(InputError), reading_archive(path, _KIND) as stored:
            if stored["key"] == self._key:
                tables = {name: pd.DataFrame(**stored["outcome"][name]) for name in _TABLES}
                return FoldResult(**stored["outcome"] | tables)
        return None

    def keep(self, outcome: FoldResult) -> None:
        """Write an outcome, whole or not at all."""
        if self._folder is not None:
            tables = {name: getattr(outcome, name).to_dict("split") for name in _TABLES}
            with replacing_model(self._folder / _name(outcome.period)) as scratch:
                content = {"key": self._key, "outcome": vars(outcome) | tables}
                write_archive(scratch, _KIND, content)


def remove_checkpoints(folder: Path) -> None:
    """Delete the kept periods, and the folder if they were all that it held."""
    with suppress(OSError):
        clear_scratch(folder)
        for path in folder.glob(_PATTERN):
            with suppress(InputError), reading_archive(path, _KIND):
                path.unlink()
        folder.rmdir()


def _name(period: str) -> str:
    return _PATTERN.replace("*", period)


def _fingerprint(plan: Plan, rows: Rows, layouts: Layouts, about: dict[str, Any]) -> str:
    """A digest of the version, settings, rows of all categories, shapes and covariates."""
    digest = hashlib.sha256(json.dumps([about, rows.provenance.months]).encode())
    table = rows.table.assign(time=rows.times.as_unit("s").asi8)
    digest.update(np.sort(pd.util.hash_pandas_object(table, index=False)).tobytes())
    mesh, own = layouts.mesh, layouts.own or shapely.Polygon()
    digest.update(b"".join(shapely.to_wkb([*mesh.polygons, *layouts.ground.districts, own])))
    for layer in plan.sampling.layers:
        digest.update(layer.on(mesh).tobytes())
    return digest.hexdigest()
