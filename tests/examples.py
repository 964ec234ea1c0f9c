"""The simulated files that the manual's examples name."""

import zipfile

import numpy as np
import pandas as pd
import shapely
import town

SUBJECTS = (
    "window forced kitchen jewellery drawers occupant ladder garden alarm bedroom",
    "vehicle parked catalytic converter driveway keys smashed satnav wheel overnight",
    "shouting crowd fight doorman pub bottle punched nightclub taxi queue",
    "bicycle chained railings station lock cutters saddle helmet rack commuter",
    "phone snatched moped pavement rider handbag bus stop helmet pillion",
)


def write_files(folder):
    _write_archive(folder / "archive.zip")
    town.BOUNDARY.to_crs(4326).to_file(folder / "force.kml")
    town.quarters().to_file(folder / "districts.gpkg")
    town.streets().to_file(folder / "streets.gpkg")
    town.quarters(young=[900, 400, 300, 200], old=[300, 700, 900, 800]).to_file(
        folder / "census.gpkg"
    )
    town.shapes([shapely.Point(town.HOTSPOT).buffer(350)]).to_file(folder / "our_hotspots.gpkg")

    calls = town.with_times(town.incidents("2024-01-01", "2024-12-30", daily=15, dated=True))
    calls["Offence"] = calls.pop("category").replace("Burglary", "Assault")
    calls.assign(Domestic=calls.index % 5 == 0).to_csv(folder / "calls.csv", index=False)
    for name, size in ("notes.csv", 200), ("new-notes.csv", 20):
        _notes(size).to_csv(folder / name, index=False)
    (folder / "problems.txt").write_text("Bicycle theft: bicycle, saddle\n")


def _write_archive(path):
    rows = town.incidents("2023-01-01", "2024-12-31").replace({"Theft": "Vehicle crime"})
    headings = {"longitude": "Longitude", "latitude": "Latitude", "category": "Crime type"}
    rows = rows.rename(columns=headings).assign(Month=rows["time"].dt.strftime("%Y-%m"))
    rows["Location"] = [f"On or near Street {n}" for n in pd.factorize(rows["Longitude"])[0] % 40]
    with zipfile.ZipFile(path, "w") as archive:
        for month, part in rows.drop(columns="time").groupby("Month"):
            archive.writestr(f"{month}/{month}-town-street.csv", part.to_csv(index=False))


def _notes(size):
    rng = np.random.default_rng(size)
    kinds = rng.integers(len(SUBJECTS), size=size)
    texts = [" ".join(rng.choice(SUBJECTS[kind].split(), 25)) for kind in kinds]
    dates, districts = pd.date_range("2024-01-01", periods=size), rng.choice(["East", "West"], size)
    columns = {"ref": np.arange(size) + 1, "date": dates, "district": districts}
    return pd.DataFrame({**columns, "offence": kinds, "text": texts})
