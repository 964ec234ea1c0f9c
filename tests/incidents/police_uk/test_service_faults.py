import json
from itertools import pairwise

import pytest
from fetched_files import ids_by_month
from police_service import MONTHS, PoliceService, Reply, crime

from crimetopics.incidents.police_uk.service import ServiceError


def one(**changes):
    return Reply(200, json.dumps([crime(1, MONTHS[0], -1.18, 52.61) | changes]).encode())


FAULTS = {
    "500": (Reply(500), "HTTP 500"),
    "503": (Reply(503), "HTTP 503"),
    "429": (Reply(429), "HTTP 429"),
    "hang up": (Reply("hang up"), "a failed connection"),
    "short of its length": (Reply(200, b"[]", missing=9), "a failed connection"),
    "bad gzip": (Reply(200, b"[]", [("Content-Encoding", "gzip")]), "a failed connection"),
    "cut short": (Reply(200, b'[{"id": 1'), "cut short"),
    "no body": (Reply(200), "cut short"),
    "web page": (Reply(200, b"<html>Sign in</html>"), "not as expected"),
    "object": (Reply(200, b"{}"), "not a list"),
    "no location": (one(location=None), "not as expected"),
    "no number": (one(location={"latitude": "nan", "longitude": "0"}), "not a number"),
    "other month": (one(month="2024-03"), "burglary from 2024-03"),
    "all crime": (one(category="drugs"), "drugs from 2024-01"),
}


def fail_tiles(service, *replies):
    """Answer the next requests for crimes with these."""
    queue = iter(replies)
    service.fault = lambda request: next(queue, None) if "poly" in request.form else None


@pytest.mark.parametrize(("reply", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_lasting_fault_leaves_no_file_and_a_passing_one_no_trace(
    service, fetch, out, reply, cause
):
    fail_tiles(service, *[reply] * 10)
    with pytest.raises(ServiceError, match=f"could not fetch 2024-01.*{cause}.*to resume"):
        fetch(category="burglary", until=MONTHS[0])
    assert not ids_by_month(out)
    assert [seconds for seconds in service.sleeps if seconds >= 1] == [1, 2, 4, 8, 16, 32]
    fetch(category="burglary", until=MONTHS[0])
    assert ids_by_month(out) == {MONTHS[0]: service.ids(MONTHS[0], categories=["burglary"])}


def test_a_request_that_hangs_is_repeated(service, fetch, out):
    fail_tiles(service, Reply("hang"))
    fetch(until=MONTHS[0], timeout=0.3)
    assert ids_by_month(out) == {MONTHS[0]: service.ids(MONTHS[0])}


def test_an_outage_is_not_split_and_ends_the_run(service, fetch):
    fail_tiles(service, *[Reply(503)] * 100)
    with pytest.raises(ServiceError, match="could not fetch 2024-01 to 2024-03"):
        fetch()
    asked = [request.form for request in service.requests if "poly" in request.form]
    assert len({form["poly"] for form in asked}) == 2
    assert {form["date"] for form in asked} == set(MONTHS[:2])


def test_splitting_stops_at_a_point_that_is_too_full(service, fetch, out):
    service.limit = 3
    with pytest.raises(ServiceError, match="HTTP 503"):
        fetch(until=MONTHS[0])
    assert len(service.requests) < 50
    assert not ids_by_month(out)


@pytest.mark.parametrize("status", [404, 500])
def test_one_withdrawn_month_does_not_hold_up_the_rest(service, fetch, out, status):
    service.fault = lambda request: Reply(status) if request.form.get("date") == MONTHS[0] else None
    with pytest.raises(ServiceError, match=f"could not fetch 2024-01, .*HTTP {status}"):
        fetch()
    assert list(ids_by_month(out)) == MONTHS[1:]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("after", ["90", "Mon, 01 Apr 2024 10:01:30 GMT"])
def test_retry_after_is_honoured(service, fetch, status, after):
    headers = [("Date", "Mon, 01 Apr 2024 10:00:00 GMT"), ("Retry-After", after)]
    fail_tiles(service, Reply(status, headers=headers))
    fetch(until=MONTHS[0])
    refused = service.statuses.index(status)
    assert service.requests[refused + 1].time - service.requests[refused].time == pytest.approx(90)


def test_a_long_pause_ends_the_run_at_once(service, fetch):
    fail_tiles(service, Reply(429, headers=[("Retry-After", "7200")]))
    with pytest.raises(ServiceError, match="pause of 120 minutes"):
        fetch()
    assert service.statuses[-1] == 429


def test_requests_keep_under_the_rate_limit(service, fetch):
    service.limit = 100
    fetch()
    assert min(b.time - a.time for a, b in pairwise(service.requests)) > 1 / 15


def test_a_wrong_address_names_the_option(service, fetch):
    with pytest.raises(ServiceError, match=r"HTTP 404.*--api-url"):
        fetch(api_url=f"{service.url}/v2")


def test_a_redirect_is_reported_and_not_followed(service, fetch):
    fail_tiles(service, Reply(301, headers=[("Location", f"{service.url}/moved")]))
    with pytest.raises(ServiceError, match=r"pointing to .*/moved"):
        fetch(until=MONTHS[0])


def test_a_proxy_does_not_divert_requests_to_this_computer(fetch, monkeypatch):
    with PoliceService() as silent:
        for name in "http_proxy", "HTTP_PROXY", "all_proxy":
            monkeypatch.setenv(name, silent.url.removesuffix("/api"))
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        assert list(fetch(timeout=2).files) == MONTHS
