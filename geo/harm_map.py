"""A harm-weighted map of Merseyside for October 2021, with its rising places.

The weights are an example, made up for this script. Published harm indexes weigh single offences,
which data.police.uk does not give.
"""

from pathlib import Path

import pandas as pd

import crimetopics as ct
from studies import arguments, report

WEIGHTS = Path(__file__).with_name("example_weights.csv")
SHOWN = ["expected", "harm", "harm_lower_90", "harm_upper_90", "busiest_share", "categories"]


def main() -> None:
    given = arguments(__doc__)
    districts = given.data / "boundaries/merseyside_districts.geojson"
    incidents = ct.read_incidents(given.data / "crime/merseyside.csv.gz", boundary=districts)
    fitted = ct.Forecaster(weights=WEIGHTS, threads=given.threads).fit(incidents)

    forecast = fitted.predict(top=3, areas=districts)
    forecast.save(given.out / "harm")
    print(forecast, forecast.summary["harm"] | {"categories": ...}, forecast.summary["hotspots"])
    report(pd.DataFrame(forecast.summary["harm"]["categories"]), given.out / "harm-categories.csv")
    report(forecast.hotspots().set_index(["district", "rank"])[SHOWN], given.out / "harm.csv", 2)
    changes = forecast.changes
    where = changes.representative_point().to_crs(4326).get_coordinates()
    report(changes.drop(columns="geometry").join(where), given.out / "harm-changes.csv")

    cells = fitted.predict(coverage=0.01).cells
    densest = cells.loc[(cells["expected"] / cells["area_m2"]).sort_values().index[::-1]]
    by_count = densest[densest["area_m2"].cumsum() <= 0.01 * cells["area_m2"].sum()]
    shared = by_count.loc[by_count["hotspot"], "area_m2"].sum() / by_count["area_m2"].sum()
    print(f"\nAt 1% of the area, the hotspots by harm and by count overlap by {shared:.0%}.")


if __name__ == "__main__":
    main()
