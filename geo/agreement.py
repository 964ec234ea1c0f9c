"""How far two forecasts on the same cells flag the same area."""

import crimetopics as ct

COVERAGES = (0.05, 0.01)


def agreement(first: ct.Forecast, second: ct.Forecast) -> dict[str, float]:
    """The share of the first's hotspot area that the second flags too, at each coverage."""
    shares = {}
    for coverage in COVERAGES:
        ours, theirs = (one.hotspots(coverage).union_all() for one in (first, second))
        shares[f"{coverage:.0%}"] = ours.intersection(theirs).area / ours.area
    return shares
