"""What a long command is doing: a spinner on a terminal, plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console

# Titles and paths are printed as they are, never read as markup.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


@contextmanager
def step(doing: str) -> Iterator[None]:
    """Show that `doing` is under way, then how long it took. Steps may nest."""
    started = time.perf_counter()
    if not console.is_terminal:
        say(f"{doing} ...")
    with console.status(doing):
        yield
    say(f"{doing}: {time.perf_counter() - started:.1f} s")
