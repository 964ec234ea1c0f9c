"""The service's endpoints, and what a sound answer from each looks like."""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

from crimetopics.incidents.fetching.connection import Connection

ALL_CRIME = "all-crime"

# West, south, east and north, in degrees.
Box = tuple[float, float, float, float]


class Crime(NamedTuple):
    """One record. Its coordinates stay as text, so that they are written as they were published."""

    id: int
    persistent_id: str
    category: str
    longitude: str
    latitude: str
    street: str
    location_type: str
    outcome: str
    context: str


@dataclass(frozen=True)
class Service:
    """data.police.uk, or something that answers as it does."""

    connection: Connection

    def months(self) -> list[str]:
        """The months on offer, oldest first."""
        return self.connection.ask("crimes-street-dates", _months)

    def edition(self) -> str:
        """A date that changes with each monthly release."""
        return self.connection.ask("crime-last-updated", lambda answer: str(answer["date"]))

    def categories(self, month: str) -> dict[str, str]:
        """Each category's name, by its slug."""
        return self.connection.ask(f"crime-categories?date={month}", partial(_names, key="url"))

    def forces(self) -> dict[str, str]:
        """Each force's name, by its id."""
        return self.connection.ask("forces", _names)

    def neighbourhoods(self, force: str) -> dict[str, str]:
        """The name of each of a force's neighbourhoods, by its id."""
        return self.connection.ask(f"{quote(force, safe='')}/neighbourhoods", _names)

    def corners(self, force: str, neighbourhood: str) -> list[tuple[float, float]]:
        """A neighbourhood's boundary, longitude first."""
        path = f"{quote(force, safe='')}/{quote(neighbourhood, safe='')}/boundary"
        return self.connection.ask(path, lambda answer: list(map(_place, _listed(answer))))

    def crimes(self, category: str, month: str, box: Box, *, divisible: bool) -> list[Crime]:
        """The crimes in a box. Those on its edge may or may not be among them."""
        west, south, east, north = box
        corners = (south, west), (north, west), (north, east), (south, east)
        poly = ":".join(f"{latitude:.6f},{longitude:.6f}" for latitude, longitude in corners)
        return self.connection.ask(
            f"crimes-street/{quote(category, safe='')}",
            lambda answer: [_crime(record, category, month) for record in _listed(answer)],
            {"date": month, "poly": poly},
            divisible=divisible,
        )


def _listed(answer: Any, least: int = 0) -> list[Any]:
    if not isinstance(answer, list):
        raise ValueError("it is not a list")
    if len(answer) < least:
        raise ValueError("it lists nothing")
    return answer


def _months(answer: Any) -> list[str]:
    dates = {datetime.strptime(entry["date"], "%Y-%m") for entry in _listed(answer, 1)}
    return [f"{date:%Y-%m}" for date in sorted(dates)]


def _names(answer: Any, key: str = "id") -> dict[str, str]:
    return {str(entry[key]): str(entry["name"]) for entry in _listed(answer, 1)}


def _place(point: Any) -> tuple[float, float]:
    longitude, latitude = float(point["longitude"]), float(point["latitude"])
    if not math.isfinite(longitude + latitude):
        raise ValueError("a coordinate is not a number")
    return longitude, latitude


def _crime(record: Any, category: str, month: str) -> Crime:
    # The service answers a question that it does not understand with another month or all crime.
    if record["month"] != month or category not in (ALL_CRIME, record["category"]):
        raise ValueError(f"it holds {record['category']} from {record['month']}")
    location = record["location"]
    _place(location)
    return Crime(
        id=int(record["id"]),
        persistent_id=record.get("persistent_id") or "",
        category=record["category"].strip(),
        longitude=str(location["longitude"]),
        latitude=str(location["latitude"]),
        street=(location.get("street") or {}).get("name") or "",
        location_type=record.get("location_type") or "",
        outcome=(record.get("outcome_status") or {}).get("category") or "",
        context=record.get("context") or "",
    )
