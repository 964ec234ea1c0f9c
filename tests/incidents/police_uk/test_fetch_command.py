import sys
from functools import partial

import pytest
from fetched_files import ids_by_month
from police_service import MONTHS, Reply

from crimetopics import cli
from crimetopics.incidents.police_uk import fetch as fetching


@pytest.fixture
def command(service, out, monkeypatch, capsys):
    """Run the command against the loopback service. Give its exit code, output and messages."""
    timed = partial(fetching.fetch_incidents, sleep=lambda seconds: service.sleep(seconds))
    monkeypatch.setattr(fetching, "fetch_incidents", partial(timed, clock=lambda: service.now))

    def command(*arguments):
        fixed = "--api-url", service.url, "--out", str(out), "--force", "mid-shire"
        monkeypatch.setattr(sys, "argv", ["crimetopics", "fetch", *fixed, *arguments])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, *capsys.readouterr()

    return command


def test_it_prints_what_it_fetched_and_the_next_step(service, command, out):
    service.crimes = [record for record in service.crimes if record["month"] != MONTHS[2]]
    code, printed, messages = command("--since", MONTHS[1], "--category", "Burglary")
    assert code == 0
    assert list(ids_by_month(out)) == [MONTHS[1]]
    assert "Empty      2024-03 (no file)" in printed
    assert f'forecast "{out}" --boundary "{out / "mid-shire-boundary.kml"}"' in printed
    assert "warning: the service lists 2024-03" in messages


def test_a_failure_exits_with_its_cause_and_the_way_to_resume(service, command):
    service.fault = lambda request: Reply(502) if "poly" in request.form else None
    code, printed, messages = command()
    assert (code, printed) == (2, "")
    assert "HTTP 502" in messages
    assert "run the same command later to resume" in messages


def test_ctrl_c_says_how_to_resume(service, command):
    def press(_):
        raise KeyboardInterrupt

    service.sleep = press
    code, _, messages = command()
    assert code == 130
    assert "Run the same command to resume" in messages
