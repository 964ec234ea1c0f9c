"""Work that overlaps gives what it would in turn, on no more threads than it was allowed."""

import threading
import time
from functools import partial

import pytest

from crimetopics.threads import meanwhile, running, runtime, side_by_side


def test_jobs_overlap_and_the_first_is_the_callers():
    both = threading.Barrier(2, timeout=30)

    def job():
        both.wait()
        return threading.get_ident(), runtime().threads, runtime().progress

    with running(threads=4, progress=True):
        first, second = side_by_side(job, job)
    assert first == (threading.get_ident(), 2, True)
    assert second[1:] == (2, False)


@pytest.mark.parametrize(("threads", "kept"), [(1, 1), (2, 1), (3, 2), (4, 4)])
def test_a_chore_counts_against_a_limit_below_the_cores(threads, kept, monkeypatch):
    def job():
        return threading.get_ident(), runtime().threads

    monkeypatch.setattr("crimetopics.threads.available_cores", lambda: 4)
    with running(threads=threads):
        work, chore = meanwhile(job, job)
    assert (work[1], chore[1]) == (kept, 1)
    assert (work[0] == chore[0]) == (threads == 1)


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_no_more_jobs_run_at_once_than_there_are_threads(threads):
    places = threading.Semaphore(threads)

    def job(number):
        assert places.acquire(blocking=False)
        time.sleep(0.002)
        places.release()
        return number

    with running(threads=threads):
        assert side_by_side(*(partial(job, number) for number in range(8))) == (*range(8),)
        assert side_by_side() == ()


@pytest.mark.parametrize("threads", [1, 3])
def test_the_error_is_that_of_the_first_job_to_fail_in_order(threads):
    def fail(name, after):
        time.sleep(after)
        raise ValueError(name)

    with running(threads=threads), pytest.raises(ValueError, match="slow"):
        side_by_side(int, partial(fail, "slow", 0.02), partial(fail, "quick", 0))


def test_ctrl_c_waits_for_jobs_that_have_begun_and_drops_the_rest():
    begun, done = threading.Event(), []

    def interrupted():
        begun.wait(30)
        raise KeyboardInterrupt

    def slow():
        begun.set()
        time.sleep(0.2)
        done.append("slow")

    with running(threads=2), pytest.raises(KeyboardInterrupt):
        side_by_side(interrupted, slow, partial(done.append, "dropped"))
    assert done == ["slow"]
