"""Self-contained HTML reports, and the cards by which results show themselves in a notebook.

Each name is imported on first use, so that neither mode loads the other.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crimetopics.report.pages.backtest import backtest_card as backtest_card
    from crimetopics.report.pages.backtest import backtest_page as backtest_page
    from crimetopics.report.pages.forecast import districts_page as districts_page
    from crimetopics.report.pages.forecast import forecast_card as forecast_card
    from crimetopics.report.pages.forecast import forecast_page as forecast_page
    from crimetopics.report.pages.review import review_card as review_card
    from crimetopics.report.pages.review import review_page as review_page
    from crimetopics.report.pages.tiles import check_tiles as check_tiles

_MODULES = {
    "backtest_card": "backtest",
    "backtest_page": "backtest",
    "check_tiles": "tiles",
    "districts_page": "forecast",
    "forecast_card": "forecast",
    "forecast_page": "forecast",
    "review_card": "review",
    "review_page": "review",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
