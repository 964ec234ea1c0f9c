import numpy as np
import pandas as pd
import pytest
import shapely
import town
from gis_runs import FORMULA, SCRIPT

import crimetopics as ct


@pytest.fixture(scope="session")
def forecast():
    """Two topics on a mesh."""
    rows = town.incidents()
    with pytest.warns(ct.CrimetopicsWarning, match="2022-03"):
        return town.forecast(rows[rows["time"] != "2022-03-01"], model="topics", topics=2)


@pytest.fixture(scope="session")
def awkward():
    """A forecast on the user's own cells, with columns that formats stumble on, and an island."""
    corners = [(x, y) for x in range(0, 3000, 500) for y in range(0, 2500, 500)]
    boxes = [shapely.box(x, y, x + 500, y + 500) for x, y in corners]
    boxes[0] -= shapely.box(100, 100, 200, 200)
    boxes.append(shapely.box(0, 2600, 900, 3000) | shapely.box(1000, 2600, 3000, 3000))
    size = len(boxes)
    columns = {
        "neighbourhood_name": np.resize([SCRIPT, FORMULA, "Môr 北 $[x] ]]>", None], size),
        "neighbourhood_code": [f"{n:03}" for n in range(size)],
        "p_hotspot": np.resize([123456789012.5, -0.25, np.nan], size),
        "2021 größe": pd.array(np.resize([2**40, None, -3], size), "Int64"),
        "@open": pd.array(np.resize([True, None, False], size), "boolean"),
    }
    cells = town.shapes(boxes, **columns)
    return town.fit(town.incidents(), model="counts", cells=cells).predict(coverage=0.4)
