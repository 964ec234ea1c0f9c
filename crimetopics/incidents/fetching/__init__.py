"""Fetch street crime from the data.police.uk service."""

from crimetopics.incidents.fetching.connection import ServiceError
from crimetopics.incidents.fetching.fetch import Fetched, fetch_incidents

__all__ = ["Fetched", "ServiceError", "fetch_incidents"]
