"""Progress output on stderr: spinners and bars on a terminal, plain lines otherwise."""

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
def step(label: str) -> Iterator[None]:
    """Show `label` while the block runs, then the elapsed time. Steps may nest."""
    started = time.perf_counter()
    if not console.is_terminal:
        say(f"{label} ...")
    with console.status(label):
        yield
    say(f"{label}: {time.perf_counter() - started:.1f} s")


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a progress bar. Without a terminal, log every 10%."""
    done = 0

    def advance(amount: int) -> None:
        nonlocal done
        before, done = done, done + amount
        progress.update(task, completed=done)
        if not console.is_terminal and 10 * done // total > 10 * before // total:
            say(f"{label}: {done / total:.0%}")

    with Progress(console=console, disable=not console.is_terminal) as progress:
        task = progress.add_task(label, total=total)
        yield advance
