"""The command line that the scripts share."""

import argparse
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from crimetopics import InputError
from data_scripts.downloads import Downloads
from data_scripts.files import say


def make_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    """A parser of FOLDER, `--downloads` and `--mirror`."""
    parser = argparse.ArgumentParser(f"python -m data_scripts.{name}", description=description)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="the data folder to fill")
    parser.add_argument(
        "--downloads", type=Path, metavar="DIR", help="the cache (default: FOLDER/downloads)"
    )
    parser.add_argument(
        "--mirror",
        type=_url,
        metavar="URL",
        help="a folder that holds the publishers' files under their own names, to use instead",
    )
    return parser


def _url(text: str) -> str:
    if urlsplit(text).scheme not in ("http", "https", "file"):
        raise argparse.ArgumentTypeError(f"{text} must begin with https://, http:// or file://")
    return text


def run(given: argparse.Namespace, *steps: Callable[[Downloads, Path], None]) -> int:
    """Run the steps on the data folder, and return the exit status."""
    downloads = Downloads(given.downloads or given.folder / "downloads", given.mirror)
    try:
        with _unwinding_when_terminated():
            for step in steps:
                step(downloads, given.folder)
    except InputError as error:
        say(f"error: {error}")
    except OSError as error:
        say(
            f"error: {error}. Check that {given.folder} and {downloads.folder} are writable "
            "folders with room, and that the connection is sound, then run the command again."
        )
    except KeyboardInterrupt:
        say("stopped. Finished downloads are kept for the next run.")
        return 130
    else:
        return 0
    return 2


@contextmanager
def _unwinding_when_terminated() -> Iterator[None]:
    # By default SIGTERM skips the clean-up, which could strand a gigabyte of scratch file.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
