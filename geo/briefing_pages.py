"""How large the pages are on a city's streets, and whether their close-ups name the streets."""

import re
from html import unescape

import pandas as pd

import crimetopics as ct
from geo.cases import MINNEAPOLIS, ST_LOUIS
from studies import arguments, report

BUDGETS = {"30 routes": {"top": 30}, "1% of the length": {"coverage": 0.01}}


def labels_of(page: str) -> dict[int, set[str]]:
    """The names on each hotspot's close-up."""
    cards = re.findall(r'id="close-up-(\d+)"(.*?)</article>', page, re.DOTALL)
    return {
        int(number): {*map(unescape, re.findall(r'rotate[^>]*" y="4">([^<]*)<', card))}
        for number, card in cards
    }


def main() -> None:
    given, rows = arguments(__doc__), {}
    for city in ST_LOUIS, MINNEAPOLIS:
        incidents, cells = city.read(given.data), city.streets(given.data)
        fitted = ct.Forecaster("Robbery*", cells=cells, threads=given.threads).fit(incidents)
        for name, budget in BUDGETS.items():
            forecast, folder = fitted.predict(**budget), given.out / f"{city.name}, {name}"
            forecast.save(folder)
            labels = labels_of((folder / "report.html").read_text("utf-8"))
            hotspots = forecast.hotspots().set_index("hotspot_id")
            known = set(forecast.cells["street"]) - {""}
            described = [
                (street in labels[number])
                for number, text in hotspots["streets"].items()
                for street in known.intersection(
                    re.split(r"[;,]? (?:from|to|at|and|near) |[;,] ", text)
                )
            ]
            rows[city.name, name] = {
                "hotspots": len(hotspots),
                "megabytes": (folder / "report.html").stat().st_size / 1e6,
                "described_streets_labelled": sum(described) / len(described),
                "fewest_names": min(map(len, labels.values())),
                "median_names": pd.Series(map(len, labels.values())).median(),
            }
    report(pd.DataFrame(rows).T, given.out / "briefing_pages.csv")


if __name__ == "__main__":
    main()
