import numpy as np
import pytest
from scipy.signal import lfilter

from crimetopics.sampling.core.stopping import (
    BUDGET,
    LEAST_ESS,
    ChainRun,
    Diagnostic,
    Stopping,
    diagnose,
)

GOOD, BAD = {"x": Diagnostic(0, 1.0, 5000)}, {"x": Diagnostic(0, 1.5, 5)}


def finish(stopping, judge):
    return next(filter(None, (stopping.verdict(look, judge(look)) for look in stopping.looks())))


def test_a_run_ends_when_it_passes_or_at_the_budget_and_says_which():
    free = Stopping(None, None, 4)
    passed = finish(free, lambda look: GOOD if look.length >= 1000 else BAD)
    assert passed == ChainRun(4, 200, 800, "diagnostics", BUDGET)
    spent = finish(free, lambda _: BAD)
    assert (spent.stopped_by, spent.burn_in + spent.samples) == ("budget", BUDGET)


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("found", [GOOD, BAD])
def test_what_is_given_is_run_exactly(found, warm):
    assert finish(Stopping(7, 30, 2, warm=warm), lambda _: found) == ChainRun(
        2, 7, 30, "as asked", None
    )
    assert finish(Stopping(0, None, 2, warm=warm), lambda _: found).burn_in == 0
    assert finish(Stopping(None, 30, 2, warm=warm), lambda _: found).samples == 30


def test_no_lucky_look_stops_chains_that_have_too_few_effective_samples():
    sweeps_a_sample, rng = 25, np.random.default_rng(0)
    memory = (sweeps_a_sample - 1) / (sweeps_a_sample + 1)
    for _ in range(8):
        trace = lfilter([1], [1, -memory], rng.normal(size=(4, BUDGET + 1)))
        run = finish(
            Stopping(None, None, 4),
            lambda look, trace=trace: {"x": diagnose(trace[:, look.observed])},
        )
        assert run.stopped_by == "diagnostics"
        assert 4 * run.samples / sweeps_a_sample > 1.5 * LEAST_ESS
