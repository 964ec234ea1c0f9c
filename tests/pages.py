"""A forecast's pages, as text."""

from crimetopics.report.html import forecast as pages
from crimetopics.report.html.places import Briefing


def forecast_page(forecast, backdrop=None, **settings):
    return pages.forecast_page(Briefing.from_forecast(forecast, backdrop), **settings)


def districts_page(forecast, backdrop=None, **settings):
    return pages.districts_page(Briefing.from_forecast(forecast, backdrop), **settings)
