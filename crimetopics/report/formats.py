"""How pages and pictures write numbers, days and names. A missing number is a dash."""

from collections.abc import Callable
from datetime import date
from pathlib import PureWindowsPath
from typing import Any

_DASH = "\N{EN DASH}"
_MODELS = {
    "blend": "Blend",
    "topics": "Topic model",
    "paper": "Paper's model",
    "last_period": "Last period",
    "counts": "All past counts",
    "decayed_counts": "Fading counts",
    "kde": "Kernel density",
    "self_exciting": "Near repeats",
    "own_map": "Your own map",
}


def number(value: float | None, form: str = ",.0f") -> str:
    """In any format, by default whole."""
    return _DASH if value is None else format(value, form).replace("-", "−")


def amount(value: float | None) -> str:
    """With no more digits than a reader needs: 1,234, 12, 1.2 or 0.012."""
    size = abs(value or 0)
    return number(value, ",.0f" if size >= 9.95 or not size else ".1f" if size >= 0.995 else ".2g")


def percent(share: float | None, decimals: int = 0) -> str:
    """A share, of which a little is never written as none, nor nearly all as all."""
    step = 10**-decimals
    if share and 0 < 100 * share <= step / 2:
        return f"<{step:g}%"
    # A share that is whole but for the last bits of a sum is whole.
    if share and 1e-4 < 100 * (1 - share) <= step / 2 + 1e-9:
        return f">{100 - step:g}%"
    return number(share, f".{decimals}%")


def coverage(share: float) -> str:
    """A share of the area, such as 0.25% or 1%."""
    return f"{float(f'{100 * share:.2g}' if share < 0.1 else f'{100 * share:.3g}'):g}%"


def area(square_metres: float | None) -> str:
    """In hectares, or from one square kilometre in those."""
    if square_metres is None:
        return _DASH
    size, unit = (1e6, "km²") if square_metres >= 1e6 else (1e4, "ha")
    return f"{amount(square_metres / size)}\N{NO-BREAK SPACE}{unit}"


def day(iso: str) -> str:
    """Such as 1 Feb 2025."""
    parsed = date.fromisoformat(iso)
    return f"{parsed.day} {parsed:%b %Y}"


def sentence(text: str) -> str:
    """With a capital first letter, and the rest untouched."""
    return text[:1].upper() + text[1:]


def file_name(path: str) -> str:
    """Without its folders, which tell a reader only about the analyst's computer."""
    return PureWindowsPath(path).name  # It splits at either kind of slash.


def district_name(name: str | None) -> str | None:
    """A bare number would be taken for a rank or a count."""
    return f"District {name}" if name and name.isdecimal() else name


def model_name(model: str) -> str:
    """What a reader calls a model."""
    return _MODELS.get(model, model)


FILTERS: dict[str, Callable[..., Any]] = {
    one.__name__: one
    for group in [
        (number, amount, percent, coverage, area, day),
        (sentence, file_name, district_name, model_name),
    ]
    for one in group
}
