from types import SimpleNamespace

import numpy as np
import shapely
import town

from crimetopics.evaluation.observed import Observed
from crimetopics.evaluation.scoring import ScoredMap, cells_of


def test_an_incident_on_the_border_of_two_hotspots_counts_in_the_first():
    squares = [shapely.box(0, 0, 100, 100), shapely.box(100, 0, 200, 100)]
    layer = town.shapes(squares, area_m2=[1e4, 1e4], expected=[2.0, 1.0])
    summary = {"settings": {"cells": "grid"}, "harm": None}
    run = SimpleNamespace(cells=layer, issued_hotspots=layer, summary=summary)
    observed = Observed(town.CORNER + np.array([[100.0, 50], [150, 50]]), np.ones(2), np.ones(2))
    scored = ScoredMap.from_forecast(run, observed, cells_of(run))
    assert scored.hotspots["observed"].tolist() == [1, 1]
    assert scored.hits == 2
