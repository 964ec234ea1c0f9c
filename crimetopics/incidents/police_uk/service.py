"""The service's endpoints, asked within its rate limit, and what a sound answer looks like."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache, partial
from http import HTTPStatus
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import httpx

from crimetopics import __version__
from crimetopics.errors import InputError

_Answer = TypeVar("_Answer")

# The service allows fewer than 15 a second on average. Its burst of 30 is left to absorb jitter.
_SECONDS_BETWEEN_REQUESTS = 1 / 14
_BACK_OFF_SECONDS = (1, 2, 4, 8, 16, 32)
_LONGEST_WAIT_SECONDS = 600
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# Loading the certificates takes longer than a request to this computer does.
_certificates = cache(httpx.create_ssl_context)
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)

ALL_CRIME = "all-crime"

# West, south, east and north, in degrees.
Box = tuple[float, float, float, float]


class ServiceError(InputError):
    """The service gave no usable answer."""


class RefusedError(ServiceError):
    """The service turned a request down, and repeating it would not help."""


class PausedError(ServiceError):
    """The service asks for a longer pause than is worth waiting for."""


class CrowdedError(Exception):
    """The service answered 503: the area holds too many crimes, unless the service is down."""


class Connection:
    """One request at a time to one service."""

    def __init__(
        self, client: httpx.Client, sleep: Callable[[float], None], clock: Callable[[], float]
    ) -> None:
        self._client, self._sleep, self._clock = client, sleep, clock
        self._next_turn = -math.inf
        self.url = str(client.base_url.copy_with(userinfo=b"")).rstrip("/")

    def ask(
        self,
        path: str,
        parse: Callable[[Any], _Answer],
        form: Mapping[str, str] | None = None,
        *,
        divisible: bool = False,
    ) -> _Answer:
        """GET a path, or POST a form to it, until `parse` accepts the JSON that comes back.

        A `divisible` request raises CrowdedError on a 503 instead of being repeated.
        """
        for back_off in (*_BACK_OFF_SECONDS, None):
            wait = 0.0
            try:
                response = self._send(path, form)
            except httpx.RequestError as error:
                timed_out = isinstance(error, httpx.TimeoutException)
                cause = "no answer in time" if timed_out else f"a failed connection ({error})"
            else:
                if response.status_code == HTTPStatus.OK:
                    try:
                        return parse(response.json())
                    except (AttributeError, LookupError, TypeError, ValueError) as error:
                        cause = f"an answer that is cut short or not as expected ({error})"
                else:
                    cause, wait = self._judge(path, response, divisible)
            if back_off is not None:
                self._sleep(max(back_off, wait))
        tries = len(_BACK_OFF_SECONDS) + 1
        raise ServiceError(f"{self.url}/{path} failed {tries} times, the last with {cause}.")

    def _send(self, path: str, form: Mapping[str, str] | None) -> httpx.Response:
        if (early := self._next_turn - self._clock()) > 0:
            self._sleep(early)
        self._next_turn = self._clock() + _SECONDS_BETWEEN_REQUESTS
        return self._client.request("GET" if form is None else "POST", path, data=form)

    def _judge(self, path: str, response: httpx.Response, divisible: bool) -> tuple[str, float]:
        """A failure's cause and the seconds to wait. Raise if it is not to be repeated."""
        status, wait = response.status_code, _retry_after(response.headers)
        cause = f"HTTP {status} {response.reason_phrase}".strip()
        if status == HTTPStatus.SERVICE_UNAVAILABLE and divisible:
            if wait <= _LONGEST_WAIT_SECONDS:
                self._next_turn = max(self._next_turn, self._clock() + wait)
                raise CrowdedError
        elif not response.is_server_error and status not in _PASSING:
            moved = f", pointing to {response.headers['Location']}" if response.next_request else ""
            raise RefusedError(f"{self.url}/{path} answered {cause}{moved}.")
        if wait > _LONGEST_WAIT_SECONDS:
            raise PausedError(
                f"{self.url} answered {cause}, and asks for a pause of {wait / 60:,.0f} minutes."
            )
        return cause, wait


@contextmanager
def connect(
    url: str, timeout: float, sleep: Callable[[float], None], clock: Callable[[], float]
) -> Iterator[Connection]:
    """Open a connection. The environment's proxy is used, except to reach this computer."""
    try:
        address = httpx.URL(url)
    except (httpx.InvalidURL, TypeError):
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host or address.query:
        raise InputError(
            f'--api-url is "{url}". Give an address such as https://data.police.uk/api.'
        )
    remote = address.host not in _LOOPBACK
    try:
        client = httpx.Client(
            base_url=address,
            timeout=timeout,
            headers={"User-Agent": f"crimetopics/{__version__}"},
            verify=_certificates(trust_env=remote),
            trust_env=remote,
        )
    except (ImportError, OSError, ValueError, httpx.InvalidURL) as error:
        raise InputError(
            f"cannot use this computer's network settings ({error}). Check the variables "
            "HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
        ) from error
    with client:
        yield Connection(client, sleep, clock)


def _retry_after(headers: httpx.Headers) -> float:
    """Retry-After in seconds. A date is measured from the service's own clock."""
    asked = headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(asked))
    with suppress(TypeError, ValueError):
        now = parsedate_to_datetime(headers.get("Date", ""))
        return (parsedate_to_datetime(asked) - now).total_seconds()
    return 0.0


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
