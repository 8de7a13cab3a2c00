"""What a long command is doing: a spinner on a terminal, plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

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


@contextmanager
def counting(doing: str, total: int) -> Iterator[Callable[[int], None]]:
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        before, done = done, done + amount
        progress.update(task, completed=done)
        if not console.is_terminal and 10 * done // total > 10 * before // total:
            say(f"{doing}: {done / total:.0%}")

    with Progress(console=console, disable=not console.is_terminal) as progress:
        task = progress.add_task(doing, total=total)
        yield advance
