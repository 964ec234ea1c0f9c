"""The columns of a table of incidents."""

from crimetopics.incidents.layout import COLUMNS

__all__ = ["COLUMNS"]
