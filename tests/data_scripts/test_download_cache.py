import gzip
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from crimetopics import InputError
from data_scripts.command import make_parser, run
from data_scripts.downloads import Downloads
from data_scripts.files import writing

WHOLE = gzip.compress(bytes(range(256)))
# The status, promised length and body that each folder of the server answers with.
ANSWERS = {
    "whole": (200, len(WHOLE), WHOLE),
    "short": (200, len(WHOLE), WHOLE[:100]),
    "unpromised": (200, None, WHOLE[:100]),
    "page": (200, None, b"<html>We have moved</html>"),
    "gone": (404, 0, b""),
}


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        if answer := ANSWERS.get(self.path.split("/")[1]):
            status, length, body = answer
            self.send_response(status)
            if length is not None:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Publisher) as running:
        thread = threading.Thread(target=running.serve_forever, args=(0.01,))
        thread.start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()
        thread.join()


@pytest.mark.parametrize(
    ("home", "name", "cause"),
    [
        ("short", "a.gz", "cut short at 100 of"),
        ("unpromised", "a.gz", "incomplete"),
        ("page", "a.gz", "not the expected file"),
        ("page", "a.zip", "not the expected file"),
        ("gone", "a.gz", "HTTP 404"),
        ("silent", "a.gz", "closed connection"),
    ],
)
def test_a_failed_download_is_explained_and_leaves_nothing(server, tmp_path, home, name, cause):
    with pytest.raises(InputError, match=cause) as caught:
        Downloads(tmp_path).fetch(name, f"{server}/{home}")
    assert f"save it as {tmp_path / name}" in str(caught.value)
    assert list(tmp_path.iterdir()) == []


def test_the_next_address_is_tried_and_the_file_is_then_cached(server, tmp_path):
    downloads = Downloads(tmp_path)
    assert downloads.fetch("a.gz", f"{server}/gone", f"{server}/whole").read_bytes() == WHOLE
    assert downloads.fetch("a.gz", f"{server}/gone").read_bytes() == WHOLE


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_keeps_the_earlier_file_and_no_scratch(tmp_path, stop):
    def step(_, folder):
        with writing(folder / "a.txt") as stream:
            stream.write("half")
            signal.getsignal(stop)(stop, None)

    (tmp_path / "a.txt").write_text("earlier")
    # A shell starts background jobs with SIGINT ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert run(make_parser("x", None).parse_args([str(tmp_path)]), step) == 130
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_file_in_place_of_the_folder_is_explained(server, tmp_path, capsys):
    (tmp_path / "data").touch()
    given = make_parser("x", None).parse_args([str(tmp_path / "data")])
    assert run(given, lambda downloads, _: downloads.fetch("a.gz", f"{server}/whole")) == 2
    assert "writable folders" in capsys.readouterr().err


def test_a_mirror_must_be_a_url(capsys):
    with pytest.raises(SystemExit):
        make_parser("x", None).parse_args(["data", "--mirror", "copies"])
    assert "file://" in capsys.readouterr().err
