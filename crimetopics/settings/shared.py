"""The checks and options that several groups of settings have."""

import secrets
from numbers import Real
from typing import Annotated, Any

from pydantic import SkipValidation

from crimetopics.errors import InputError
from crimetopics.options import Option, whole

# The sweeps are over a hundred times what the longest default run takes.
MOST_SWEEPS, MOST_CHAINS = 1_000_000, 64

Text = SkipValidation[str | None]
FORECAST_PANEL = "Forecast"
LAYER_IN_PYTHON = "In Python it may be a GeoDataFrame."


def check_lambda(lam: Any) -> float:
    """Refuse a λ outside [0, 1)."""
    if not isinstance(lam, Real) or not 0 <= float(lam) < 1:
        raise InputError(
            f"lambda is {lam!r}, but must be at least 0 and below 1. "
            "0 is the standard model; the paper tries values up to 0.5."
        )
    return float(lam)


def lambda_option(text: str) -> Option:
    return Option("NUMBER", text, flag="lambda", key="lambda", check=lambda _, v: check_lambda(v))


def seed_option(text: str) -> Option:
    def check(name: str, seed: Any) -> Any:
        return whole(0)(name, secrets.randbits(32) if seed is None else seed)

    python = "In Python, None takes a fresh one, which the summary records."
    return Option("N", text, python=python, keyword="random_state", check=check)


Progress = Annotated[
    bool, Option(None, "Whether to show progress on standard error.", recorded=False)
]
Shareable = Annotated[bool, Option("", "Give away no place and no small count.")]
Covariates = Annotated[
    Any,
    Option(
        "FILE[:COLUMN]",
        "A GIS layer of your own that may explain where incidents fall.",
        python="In Python, give layers or pairs (layer, column), in a list or a dict.",
        flag="covariate",
        holds=list[str],
        panel=FORECAST_PANEL,
    ),
]
Threads = Annotated[
    int | None,
    Option(
        "N",
        "Threads to use. They never change the result. Default: all cores.",
        check=whole(1, 4096),
        recorded=False,
    ),
]
AreaColumn = Annotated[
    Text, Option("NAME", "The column of the districts' names. Default: the likeliest.")
]
