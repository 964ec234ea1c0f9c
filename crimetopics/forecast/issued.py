"""OLD: goes once runs/, batch/ and geopackage.py have moved."""

from crimetopics.forecast.folder import GEOPACKAGE, SUMMARY, folder_of
from crimetopics.forecast.result import Forecast, as_forecast

__all__ = ["GEOPACKAGE", "SUMMARY", "Issued", "folder_of", "named_by_streets"]
named_by_streets = None


class Issued(Forecast):
    """Use `Forecast`."""

    of = staticmethod(as_forecast)


Forecast.flagging = lambda self, changes: self.hotspot_keywords(**changes)
