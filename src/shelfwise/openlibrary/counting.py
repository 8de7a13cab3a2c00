"""Progress through a known amount of work: a bar on a terminal, a line for each tenth in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.progress import Progress

from shelfwise.progress import console, say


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
