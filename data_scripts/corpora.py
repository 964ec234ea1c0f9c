"""Build the text corpora from their publishers' downloads."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from data_scripts import bag_of_words, movies, newsgroups
from data_scripts.command import make_parser, run
from data_scripts.downloads import Downloads

CORPORA: dict[str, Callable[[Downloads, Path], None]] = {
    "20ng": newsgroups.build,
    "movies": movies.build,
    "kos": partial(bag_of_words.build, "kos"),
    "nytimes": partial(bag_of_words.build, "nytimes"),
}
SMALL = ("20ng", "movies", "kos")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = make_parser("corpora", __doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=SMALL,
        metavar="NAME",
        help=f"any of {', '.join(CORPORA)} (default: all but nytimes, which is over 200 MB)",
    )
    given = parser.parse_intermixed_args(arguments)
    if unknown := [name for name in given.names if name not in CORPORA]:
        parser.error(f"no corpus is named {', '.join(unknown)}. Choose from {', '.join(CORPORA)}.")
    return run(given, *(CORPORA[name] for name in given.names))


if __name__ == "__main__":
    sys.exit(main())
