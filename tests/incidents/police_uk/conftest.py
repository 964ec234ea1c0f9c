import threading

import geopandas as gpd
import pytest
from police_service import AREA, PoliceService

from crimetopics.incidents.police_uk.fetch import fetch_incidents


@pytest.fixture
def service():
    with PoliceService() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.002,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def out(tmp_path):
    return tmp_path / "crimes"


@pytest.fixture
def fetch(service, out):
    """Fetch from the loopback service, on its simulated clock. The area is a shape or a force."""

    def fetch(area=AREA, *, folder=out, sleep=service.sleep, api_url=service.url, **settings):
        if isinstance(area, str):
            settings["force"] = area
        elif area is not None:
            settings["boundary"] = gpd.GeoSeries([area], crs=4326)
        return fetch_incidents(
            folder, api_url=api_url, sleep=sleep, clock=lambda: service.now, **settings
        )

    return fetch
