"""Spare a command the work at start-up that it has no use for."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

import typer


@contextmanager
def importing() -> Iterator[None]:
    """What imports make lasts as long as the process, so no collection need ever look at it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def narrowed(app: typer.Typer, name: str) -> typer.Typer:
    """The app with only this command, if it has one so named. typer builds every flag of all."""
    named = [one for one in app.registered_commands if getattr(one.callback, "__name__", 0) == name]
    if named:
        app = copy(app)
        app.registered_commands, app.registered_groups = named, []
    return app
