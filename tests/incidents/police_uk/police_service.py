"""A loopback server that behaves as data.police.uk is documented and reported to."""

import json
from collections import namedtuple
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import numpy as np
import shapely

MONTHS = ["2024-01", "2024-02", "2024-03"]
CATEGORIES = {
    "all-crime": "All crime",
    "anti-social-behaviour": "Anti-social behaviour",
    "burglary": "Burglary",
    "violent-crime": "Violence and sexual offences",
}
# An L, so that its bounding box holds ground that is not the force's.
NEIGHBOURHOODS = {
    "N1": shapely.box(-1.2, 52.6, -1.16, 52.64),
    "N 2/b": shapely.box(-1.16, 52.6, -1.12, 52.62),
}
AREA = shapely.union_all(list(NEIGHBOURHOODS.values()))

Request = namedtuple("Request", "time method path form")
# `missing` bytes of the body are promised and never sent.
Reply = namedtuple("Reply", "status body headers missing", defaults=(b"", (), 0))


def crime(number, month, longitude, latitude, category="burglary", location_type="Force"):
    anonymous = category == "anti-social-behaviour"
    return {
        "category": category,
        "location_type": location_type,
        "location": {
            "latitude": f"{latitude:.6f}",
            "street": {"id": 1, "name": 'On or near Tŷ "Mawr", North'},
            "longitude": f"{longitude:.6f}",
        },
        "context": "",
        "outcome_status": None if anonymous else {"category": "Under investigation", "date": month},
        "persistent_id": "" if anonymous else f"{number:064x}",
        "id": number,
        "location_subtype": "",
        "month": month,
    }


def place(record):
    return float(record["location"]["longitude"]), float(record["location"]["latitude"])


def lattice():
    """Crimes on every line along which the area can be halved, and in and around it."""
    records = []
    for month in MONTHS:
        for longitude in np.linspace(-1.21, -1.11, 11):
            for latitude in np.linspace(52.59, 52.65, 7):
                for category in "anti-social-behaviour", *list(CATEGORIES)[1:]:
                    number = len(records) + 1
                    records.append(crime(number, month, longitude, latitude, category))
    return records


class PoliceService(HTTPServer):
    """`fault(request)` may return a Reply to send instead of the true one. Time is simulated."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/api"
        self.months, self.crimes, self.neighbourhoods = list(MONTHS), lattice(), {}
        for code, shape in NEIGHBOURHOODS.items():
            self.neighbourhoods[code] = list(shape.exterior.coords)
        self.limit, self.edition = 10_000, "2024-03-01"
        self.fault = lambda request: None
        self.now, self.sleeps = 0.0, []
        self.requests, self.statuses = [], []
        self._allowance, self._topped_up = 30.0, 0.0

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds

    def ids(self, month, area=AREA, categories=CATEGORIES):
        """The right answer."""
        return [
            record["id"]
            for record in self.crimes
            if record["month"] == month
            and record["category"] in categories
            and shapely.intersects_xy(area, *place(record))
        ]

    def tiles(self):
        """The month and polygon of each request for crimes that was answered."""
        return [
            (request.form["date"], request.form["poly"])
            for request, status in zip(self.requests, self.statuses, strict=True)
            if "poly" in request.form and status == 200
        ]

    def reply(self, method, target, body):
        parts = urlsplit(target)
        form = dict(parse_qsl(body if method == "POST" else parts.query))
        request = Request(self.now, method, parts.path.removeprefix("/api/"), form)
        self._allowance = min(30, self._allowance + 15 * (self.now - self._topped_up))
        self._topped_up = self.now
        if self._allowance < 1:
            reply = Reply(429, headers=[("Retry-After", "1")])
        elif method == "GET" and len(target) > 4094:
            reply = Reply(400)
        else:
            self._allowance -= 1
            reply = self.fault(request) or self._route(request)
        if not isinstance(reply, Reply):
            reply = Reply(200, json.dumps(reply).encode())
        self.requests.append(request)
        self.statuses.append(reply.status)
        return reply

    def _route(self, request):
        match [unquote(part) for part in request.path.split("/")]:
            case ["crimes-street-dates"]:
                return [{"date": month, "stop-and-search": []} for month in self.months[::-1]]
            case ["crime-last-updated"]:
                return {"date": self.edition}
            case ["crime-categories"]:
                return [{"url": slug, "name": name} for slug, name in CATEGORIES.items()]
            case ["forces"]:
                return [
                    {"id": "mid-shire", "name": "Mid & Shire Constabulary"},
                    {"id": "fenland", "name": "Fenland Police"},
                ]
            case ["mid-shire", "neighbourhoods"]:
                return [{"id": code, "name": f"Ward {code}"} for code in self.neighbourhoods]
            case ["mid-shire", code, "boundary"] if code in self.neighbourhoods:
                corners = self.neighbourhoods[code]
                return [{"latitude": str(y), "longitude": str(x)} for x, y in corners]
            case ["crimes-street", category]:
                return self._street(category, request.form)
        return Reply(404)

    def _street(self, category, form):
        month = form.get("date", self.months[-1])
        if month < self.months[0]:
            return Reply(404)
        corners = [map(float, pair.split(",")) for pair in form["poly"].split(":")]
        polygon = shapely.Polygon([(longitude, latitude) for latitude, longitude in corners])
        everything = category == "all-crime" or category not in CATEGORIES
        records = [
            record
            for record in self.crimes
            if record["month"] == month and (everything or record["category"] == category)
        ]
        x, y = np.reshape([place(record) for record in records], (-1, 2)).T
        inside, touching = shapely.contains_xy(polygon, x, y), shapely.intersects_xy(polygon, x, y)
        # On an edge, half of the crimes go to both sides and the rest to neither.
        found = [
            record
            for record, within, touches in zip(records, inside, touching, strict=True)
            if within or (touches and record["id"] % 2)
        ]
        return Reply(503) if len(found) > self.limit else found


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        reply = self.server.reply(self.command, self.path, body)
        if reply.status == "hang":
            self.rfile.read()  # Until the client gives up.
        elif reply.status != "hang up":
            self.send_response_only(reply.status)
            for name, value in reply.headers:
                self.send_header(name, value)
            self.send_header("Content-Length", str(len(reply.body) + reply.missing))
            self.end_headers()
            self.wfile.write(reply.body)

    def do_POST(self):
        self.do_GET()
