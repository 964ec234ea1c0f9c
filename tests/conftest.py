import hashlib
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

# numba's cache misses an edit to a helper that a kernel in another file inlines. A folder for each
# state of the kernels' sources keeps the tests from running stale code.
_SOURCES = sorted((Path(__file__).parents[1] / "crimetopics" / "sampling").glob("*.py"))
_STATE = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:16]
os.environ["NUMBA_CACHE_DIR"] = str(Path(tempfile.gettempdir()) / f"crimetopics-kernels-{_STATE}")
os.environ["MPLBACKEND"] = "agg"
# The tests already run side by side, and their matrices are small.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def data():
    """The folder of real data. A test that asks for it is skipped without one."""
    folder = os.environ.get("CRIMETOPICS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("CRIMETOPICS_DATA does not name a folder of real data")
    return Path(folder)
