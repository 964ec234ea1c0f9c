"""Keep a backtest's finished periods, so that an interrupted one can go on from them."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from crimetopics.errors import InputError
from crimetopics.evaluation.comparison import FoldResult
from crimetopics.evaluation.layouts import Layouts
from crimetopics.forecast.pipeline import Pipeline
from crimetopics.incidents.selection import Rows
from crimetopics.io.archive import reading_archive, write_archive
from crimetopics.io.atomic import clear_scratch
from crimetopics.io.output import check_model_path, replacing_model
from crimetopics.models.registry import MODELS

_KIND, _PATTERN = "backtest period", "period-*.crimetopics"
_TABLES = ("intervals", "calibration", "layouts", "schedule_scores")


class Checkpoints:
    """Files in `folder`, or nowhere if it is None. One made from other inputs is not used."""

    def __init__(
        self, folder: Path | None, pipeline: Pipeline, rows: Rows, layouts: Layouts, about: object
    ) -> None:
        if folder is not None and pipeline.model.name not in MODELS:
            raise InputError(
                f'checkpoints cannot tell whether the model "{pipeline.model.name}" has changed '
                "since they were kept. Leave them out for a model of your own."
            )
        self._folder = folder
        self._key = "" if folder is None else _fingerprint(pipeline, rows, layouts, about)

    def find(self, period: str) -> FoldResult | None:
        """The period's result, if a whole one was kept by this same backtest."""
        if self._folder is None:
            return None
        check_model_path(path := self._folder / _name(period))
        with suppress(InputError), reading_archive(path, _KIND) as stored:
            if stored["key"] == self._key:
                tables = {name: pd.DataFrame(**stored["outcome"][name]) for name in _TABLES}
                return FoldResult(**stored["outcome"] | tables)
        return None

    def keep(self, result: FoldResult) -> None:
        """Write a result, whole or not at all."""
        if self._folder is not None:
            tables = {name: getattr(result, name).to_dict("split") for name in _TABLES}
            with replacing_model(self._folder / _name(result.period)) as scratch:
                content = {"key": self._key, "outcome": vars(result) | tables}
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


def _fingerprint(pipeline: Pipeline, rows: Rows, layouts: Layouts, about: object) -> str:
    """A digest of the version, settings, rows of all categories, shapes and covariates."""
    digest = hashlib.sha256(json.dumps([about, rows.provenance.months]).encode())
    table = rows.table.assign(time=rows.times.as_unit("s").asi8)
    digest.update(np.sort(pd.util.hash_pandas_object(table, index=False)).tobytes())
    cells, own = layouts.cells, layouts.own.shapes if layouts.own else ()
    digest.update(b"".join(shapely.to_wkb([*cells.geometry, *layouts.pieces.districts, *own])))
    for layer in pipeline.layers:
        digest.update(layer.on(cells).tobytes())
    return digest.hexdigest()
