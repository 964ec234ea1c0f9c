import numpy as np
import pytest

from crimetopics.hotspots.peaks import Peak, find_peaks
from crimetopics.incidents.periods import ALWAYS, TimeOfWeekFilter

NONE = Peak([], None)
EVEN = np.ones((7, 24))


def drawn(rates, incidents, hotspots, rng):
    return rng.poisson(incidents * rates / rates.sum(), (hotspots, 7, 24)).astype(float)


@pytest.mark.parametrize(
    ("incidents", "hotspots", "spree"), [(40, 1, 1), (500, 40, 1), (60, 10, 4), (200, 10, 0.5)]
)
def test_random_times_are_seldom_given_a_peak(incidents, hotspots, spree):
    rng = np.random.default_rng(0)
    runs = [
        find_peaks(spree * drawn(EVEN, incidents, hotspots, rng), ALWAYS, 99) for _ in range(80)
    ]
    # At 5%, more than 10 of 80 happens twice in a thousand.
    assert sum(peaks != [NONE] * hotspots for peaks in runs) <= 10


def test_planted_days_and_hours_are_found_apart_and_round_midnight():
    rng, nights, weekends = np.random.default_rng(0), EVEN.copy(), EVEN.copy()
    nights[:, [22, 23, 0, 1]] = weekends[[4, 5]] = 3
    counts = np.concatenate([drawn(rates, 3000, 1, rng) for rates in (nights, weekends)])
    assert find_peaks(counts, ALWAYS, 99) == [Peak([], (22, 2)), Peak([4, 5], None)]


def test_a_night_is_named_by_the_day_on_which_it_starts():
    counts = 3 * EVEN
    counts[5, 23] = counts[6, :3] = 30
    counts[:, [23, 0, 1, 2]] += 10
    assert find_peaks(counts[None], ALWAYS, 99) == [Peak([5], (23, 3))]


def test_a_peak_of_one_hour_is_named_as_one_hour():
    counts = 2 * EVEN
    counts[:, 23] = 12
    assert find_peaks(counts[None], ALWAYS, 99) == [Peak([], (23, 24))]


def test_the_shift_that_was_asked_for_is_no_peak():
    counts = np.zeros((7, 24))
    counts[4, 22:], counts[5, :4] = [500, 1000], 1000
    shift = TimeOfWeekFilter.from_settings("22:30-04", "fri")
    assert find_peaks(counts[None], shift, 99) == [NONE]
    counts[5, 2] = 1300
    assert find_peaks(counts[None], shift, 99)[0].hours == (2, 3)


def test_a_weekday_that_came_round_once_more_is_no_peak():
    counts = 30 * EVEN
    counts[0] = 45
    assert find_peaks(counts[None], ALWAYS, 2) == [NONE]
    assert find_peaks(counts[None], ALWAYS, 99) == [Peak([0], None)]


def test_a_hotspot_without_incidents_has_no_peak():
    assert find_peaks(np.zeros((1, 7, 24)), ALWAYS, 0) == [NONE]
