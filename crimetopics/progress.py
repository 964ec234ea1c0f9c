"""Show long work on standard error: a bar on a terminal, a few plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console

_SECONDS_BETWEEN_LINES = 10


@contextmanager
def track(doing: str, total: int | None = None, *, show: bool) -> Iterator[Callable[[int], None]]:
    """Announce a stage. Call what this yields with each amount done, if `total` is known."""
    if not show:
        yield lambda _: None
        return
    console = Console(stderr=True, markup=False, highlight=False)
    if console.is_terminal or console.is_jupyter:
        from rich.progress import Progress  # A log does without it.

        with Progress(console=console, transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(doing, total=total)
            yield lambda amount: bar.advance(task, amount)
        return

    console.out(f"{doing}...")
    done, last_line = 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, last_line
        done += amount
        if total and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            console.out(f"{doing}: {done / total:.0%}")
            last_line = time.monotonic()

    yield advance
