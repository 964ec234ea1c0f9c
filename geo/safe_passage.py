"""Did Chicago's guarded school routes have fewer aggravated assaults in school hours?

Each stretch of route starts with the first school year that lists it. Some were guarded before
that, which would hide part of any effect. Nights, when there were no guards, are a placebo.
"""

import geopandas as gpd
import pandas as pd

import crimetopics as ct
from studies import arguments, report

FIRST_DAYS = {"2013-14": "2013-08-26", "2014-15": "2014-09-02", "2015-16": "2015-09-08"}
TIMES = {
    "school hours": {"days": "mon-fri", "hours": "06:30-17:30"},
    "nights": {"hours": "20-05"},
    "all hours": {},
}


def main() -> None:
    given = arguments(__doc__)
    routes = gpd.read_file(given.data / "known_answers" / "chicago_safe_passage_routes.gpkg")
    # Where routes overlap, an incident counts in the one that began first.
    routes = routes.assign(start=routes["school_year"].map(FIRST_DAYS), name=routes["school_nam"])
    incidents = ct.read_incidents(
        given.data / "crime" / "chicago_aggravated_assault.csv.gz",
        boundary=given.data / "boundaries" / "chicago_police_districts.kml",
    )
    rows = {}
    for name, times in TIMES.items():
        impact = ct.measure_impact(routes, incidents, until="2016-06-21", **times)
        impact.save(given.out / f"safe-passage-{name.replace(' ', '-')}", title="Safe Passage")
        print(f"{name}: {impact.verdict}")
        rows |= {(name, zone): impact.summary[zone] for zone in ("treated", "nearby")}
        for check in impact.summary["checks"]:
            rows[name, "{method}, {zone}, from {start}".format(**check)] = check
    table = pd.DataFrame.from_dict(rows, orient="index")[[*impact.summary["treated"]]]
    report(table, given.out / "safe-passage.csv", digits=2)


if __name__ == "__main__":
    main()
