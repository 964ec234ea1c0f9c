"""Rising and cooling places, against their own history and the force-wide trend."""

from crimetopics.forecast.changes.find import (
    Changes,
    compared_periods,
    find_changes,
    recent_periods,
)

__all__ = ["Changes", "compared_periods", "find_changes", "recent_periods"]
