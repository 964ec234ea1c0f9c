"""Forecast where recorded crime will concentrate, and find topics in text."""

from importlib.metadata import version

import lazy_loader

__version__ = version("crimetopics")

# The names in __init__.pyi load on first use, so `--help` needs neither numba nor geopandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
