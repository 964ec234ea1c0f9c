"""What the forecast command prints."""

from crimetopics.report import wording

_REASONS = {
    "repeated_file": "in a file that was given twice",
    "malformed_row": "with the wrong number of fields",
    "invalid_date": "without a readable month",
    "before_since": "before {since}",
    "after_until": "after {until}",
    "no_location": "without a location",
    "invalid_location": "with an impossible location",
    "outside_boundary": "outside the boundary",
    "stray": "far from the rest (strays)",
    "other_category": "in other categories",
}


def describe(summary: wording.Summary) -> str:
    """The data used, the values chosen for the user, and the result."""
    area, settings, periods = summary["study_area"], summary["settings"], list(summary["periods"])
    dropped = [
        ("", f"{rows:,} dropped {_REASONS[reason].format(**settings)}")
        for reason, rows in summary["dropped"].items()
    ]
    missing = f", {len(summary['missing_periods'])} missing" if summary["missing_periods"] else ""
    source = "outlined from the data" if area["boundary"] is None else "within the boundary"
    verdict = "converged" if summary["diagnostics"]["converged"] else "not converged"
    lines = [
        ("Rows", f"{summary['rows']:,} read, {summary['used']:,} used"),
        *dropped,
        ("Months", f"{len(periods)} from {periods[0]} to {periods[-1]}{missing}"),
        (
            "Area",
            f"{area['area_km2']:,.1f} sq km {source}; {area['cells']:,} cells in {area['crs']}",
        ),
        (
            "Chains",
            f"{settings['chains']} of {settings['burn_in']:,} + {settings['samples']:,} sweeps, "
            f"seed {summary['seed']}: {verdict}",
        ),
        ("Expected", f"{wording.expectation(summary['total'])} incidents in all"),
        ("", f"{wording.expectation(summary['hotspots'])} in the hotspots"),
        (
            "Hotspots",
            f"{wording.hotspot_extent(summary)}, in {summary['hotspots']['cells']:,} cells",
        ),
    ]
    table = (f"{label:<10}{text}" for label, text in lines)
    return "\n".join([wording.subject(summary), wording.dates(summary), "", *table])
