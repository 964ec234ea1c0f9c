"""The command line: it parses, calls and prints."""

import atexit
import gc
import io
import sys
import warnings

from crimetopics.cli.startup import importing, narrowed
from crimetopics.errors import CrimetopicsWarning, InputError
from crimetopics.report.forking import forking_allowed

# In seconds. A stage beside a busy one waits this long for the GIL after each call that frees it.
_SWITCH_INTERVAL = 0.0005
# A mesh has a Python object for each cell, and the usual 700 would collect again and again.
_OBJECTS_A_COLLECTION = 10_000


def main() -> None:
    """Run a command. Bad input exits 2 with its message and no traceback."""
    with importing():
        from crimetopics.cli.commands import app
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    # Every file is closed by then, and collecting at exit would only take time.
    atexit.register(gc.freeze)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # A redirected stream on Windows cannot encode every name that a file may hold.
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(), forking_allowed():
        warnings.simplefilter("always", CrimetopicsWarning)
        warnings.showwarning = lambda message, *_, **__: print(
            f"warning: {message}", file=sys.stderr
        )
        try:
            # Wildcards are expanded when reading, and only in paths.
            narrowed(app, "".join(sys.argv[1:2]))(
                prog_name="crimetopics", windows_expand_args=False
            )
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(2)
        finally:
            gc.unfreeze()
