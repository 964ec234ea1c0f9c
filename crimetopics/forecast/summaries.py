"""OLD: goes once cli/ has moved."""

from crimetopics.summaries import records

__all__ = ["records"]
