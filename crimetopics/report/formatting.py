"""How pictures, pages, files and printouts write numbers, sizes, days and names."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from pathlib import PureWindowsPath
from typing import Any

from crimetopics.models.registry import model_type

HIDDEN = "under 5"
_DASH = "\N{EN DASH}"


def counted(value: float | None) -> str:
    """An amount that a shareable copy may have hidden."""
    return HIDDEN if value is None else amount(value)


def signed(value: float | None, unit: str = "") -> str:
    """A change with its sign, in whole numbers or in percent."""
    if value is None:
        return _DASH
    whole = round(100 * value if unit == "%" else value)
    return number(whole, "+," if whole else "") + unit


def count(number: int, noun: str) -> str:
    """Such as "1 cell" or "2,000 cells"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def chance(probability: float) -> str:
    """A chance in whole percent, which is never rounded to a certainty."""
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def rarity(p_value: float) -> str:
    """How often chance would raise such an alert, as "1 run in 200"."""
    if p_value <= 1e-4:
        return "under 1 run in 10,000"
    return f"1 run in {float(f'{1 / p_value:.{1 + (p_value > 0.01)}g}'):,g}"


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


def length(metres: float) -> str:
    """In tens of metres, or from one kilometre in those."""
    if metres >= 995:
        return f"{amount(metres / 1000)}\N{NO-BREAK SPACE}km"
    return f"{round(metres, -1) or metres:.0f}\N{NO-BREAK SPACE}m"


def size(row: Mapping[str, Any], prefix: str = "") -> str:
    """The length of street, or else the area, in a table's row or a part of a summary."""
    for key, write, scale in (
        ("length_m", length, 1),
        ("length_km", length, 1e3),
        ("area_m2", area, 1),
        ("area_km2", area, 1e6),
    ):
        if (value := row.get(prefix + key)) is not None:
            return write(value * scale)
    return _DASH


def day(iso: str, month: str = "%b") -> str:
    """Such as 1 Feb 2025. `month` is the format of its name."""
    parsed = date.fromisoformat(iso)
    return f"{parsed.day} {parsed:{month} %Y}"


def sentence(text: str) -> str:
    """With a capital first letter, and the rest untouched."""
    return text[:1].upper() + text[1:]


def file_name(path: str) -> str:
    """Without its folders, which tell a reader only about the analyst's computer."""
    return PureWindowsPath(path).name  # It splits at either kind of slash.


def without_folders(text: str, paths: Iterable[str]) -> str:
    """A message with none of the folders that lead to these files."""
    folders = {path[: cut.end()] for path in paths for cut in re.finditer(r"(?<=.)[/\\]", path)}
    deepest = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    return re.sub(rf"(?<![\w./\\])(?:{deepest})(?=[^\s.,:])", "", text)


def district_name(name: str | None) -> str | None:
    """A bare number would be taken for a rank or a count."""
    return f"District {name}" if name and name.isdecimal() else name


def model_name(model: str) -> str:
    """What a reader calls a model."""
    return "Your own map" if model == "own_map" else model_type(model).label


FILTERS: dict[str, Callable[..., Any]] = {
    one.__name__: one
    for group in [
        (signed, number, amount, counted, percent, chance, rarity, coverage, area, size, day),
        (sentence, file_name, without_folders, district_name, model_name),
    ]
    for one in group
}
