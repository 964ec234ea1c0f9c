import csv


def rows(path):
    with path.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def ids_by_month(folder):
    """The ids in every CSV file under a folder, hidden ones too."""
    return {
        path.name[:7]: [int(row["API id"]) for row in rows(path)]
        for path in sorted(folder.rglob("*.csv"))
    }
