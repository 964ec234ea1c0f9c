"""The command line: it parses, calls and prints."""

import io
import sys
import warnings

from crimetopics.cli.commands import app
from crimetopics.errors import CrimetopicsWarning, InputError


def main() -> None:
    """Run a command. Bad input exits 2 with its message and no traceback."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # A redirected stream on Windows cannot encode every name that a file may hold.
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("always", CrimetopicsWarning)
        warnings.showwarning = lambda message, *_, **__: print(
            f"warning: {message}", file=sys.stderr
        )
        try:
            # Wildcards are expanded when reading, and only in paths.
            app(prog_name="crimetopics", windows_expand_args=False)
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)
