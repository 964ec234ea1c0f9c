"""Would burglaries' own times and distances improve the default daily and weekly forecasts?

Each period's forecast is mixed with maps of the burglaries before it, which fade by the hour and by
the metre. The weights are fitted on the test's other periods, which favours those maps.
"""

import warnings

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

import crimetopics as ct
from geo.alerts import CITIES, DAY, burglaries, city, points_of, up_to
from studies import arguments, report

PERIODS = {"week": 16, "day": 28}
HALF_LIVES, WIDTHS, REACH = (2, 7), (60, 200), 800


def event_maps(forecast, centres, points, ages) -> np.ndarray:
    """The forecast, and then the forecast times each kernel of the incidents of some days ago."""
    pairs = KDTree(points).sparse_distance_matrix(KDTree(centres), REACH, output_type="ndarray")
    maps = [forecast] + [
        forecast
        * np.bincount(
            pairs["j"], 0.5 ** (ages[pairs["i"]] / life) * np.exp(-pairs["v"] / width), len(centres)
        )
        for life in HALF_LIVES
        for width in WIDTHS
    ]
    return np.array([one / one.sum() for one in maps])


def weights(maps: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """By EM, from maps[period, map, cell] and counts[period, cell]."""
    values, sizes = maps.transpose(0, 2, 1)[counts > 0], counts[counts > 0]
    found = np.full(maps.shape[1], 1 / maps.shape[1])
    for _ in range(500):
        found *= (sizes / (values @ found)) @ values / sizes.sum()
    return found


def gain(table: pd.DataFrame, boundary, period: str) -> dict[str, float]:
    forecaster = ct.Forecaster(period=period, chains=1, burn_in=60, samples=100, threads=1)
    test = forecaster.backtest(table, PERIODS[period], boundary=boundary)
    mesh, counts = test.mesh, test.observed.to_numpy().T
    points, maps = shapely.get_coordinates(points_of(table, mesh.crs)), []
    for label in test.observed:
        ages = ((pd.Period(label).start_time - table["time"]) / DAY).to_numpy()
        lately, forecast = (ages > 0) & (ages < 42), test.expected["blend", label].to_numpy()
        maps.append(event_maps(forecast, mesh.centres, points[lately], ages[lately]))
    maps, gains = np.array(maps), []
    for held, (own, observed) in enumerate(zip(maps, counts, strict=True)):
        mixed = weights(np.delete(maps, held, 0), np.delete(counts, held, 0)) @ own
        gains.append(observed @ np.log(mixed / own[0]))
    return {
        "burglaries": counts.sum(),
        "weight of the events": 1 - weights(maps, counts)[0],
        "gain in log score": np.sum(gains) / counts.sum(),
        "standard error": np.std(gains) * len(gains) ** 0.5 / counts.sum(),
    }


def main() -> None:
    given, rows = arguments(__doc__), {}
    warnings.simplefilter("ignore", ct.CrimetopicsWarning)
    for name, (*_, last) in CITIES.items():
        table, boundary = city(given.data, name)
        sunday = pd.Period(last, "W").start_time - DAY
        for period in PERIODS:
            rows[name, period] = gain(up_to(burglaries(table), sunday), boundary, period)
    report(pd.DataFrame(rows).T, given.out / "near_repeats.csv", 4)


if __name__ == "__main__":
    main()
