"""Which home owns each Feast project in a Redis, and when a project's keys may be deleted.

Each copy of a home writes projects of its own, and records them in one hash. A service holds a
lease on the project that it serves, and nobody deletes a project that is leased.
"""

import json
import socket
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from shelfwise.arrays import NO_ROW
from shelfwise.errors import ShelfwiseError, StoreUnavailableError
from shelfwise.home.folder import Home
from shelfwise.home.layout import STABLE_PROJECT
from shelfwise.store.online import backend_for
from shelfwise.store.redis_backend import RedisBackend
from shelfwise.store.redis_client import RedisClient

LEASE_SECONDS = 30
ABANDONED_AFTER_DAYS = 3
_OWNERS = "shelfwise:projects"


@dataclass(frozen=True)
class Owner:
    home_id: str
    copy_id: str
    host: str
    path: str
    written_at: float
    is_stable: bool
    """Whether stock Feast keeps the project. If not, it is a release's."""

    @classmethod
    def of(cls, home: Home, *, is_stable: bool = False) -> Self:
        where = socket.gethostname(), str(home.path)
        return cls(home.stored_identity.id, home.copy_id, *where, time.time(), is_stable)

    def is_gone(self) -> bool:
        """Whether the copy was on this machine and has been deleted or replaced."""
        if self.host != socket.gethostname():
            return False
        try:
            return Home(Path(self.path)).copy_id != self.copy_id
        except (ShelfwiseError, OSError):
            with suppress(OSError):  # Another user's folder may only be closed to us.
                return not Path(self.path).exists()
            return False


def owners(client: RedisClient) -> dict[str, Owner]:
    """By project."""
    cells = client.call("HGETALL", _OWNERS)
    pairs = zip(cells[::2], cells[1::2], strict=True)
    return {project.decode(): Owner(**json.loads(owner)) for project, owner in pairs}


def claim(client: RedisClient, project: str, owner: Owner) -> None:
    """Call it before the first write, so that the keys of a killed writer can be found."""
    client.call("HSET", _OWNERS, project, json.dumps(asdict(owner)))


def claim_stable(client: RedisClient, project: str, home: Home) -> None:
    """Take over a project that stock Feast keeps, unless another home in service owns it."""
    known = owners(client)
    owner = known.get(project)
    if owner and owner.copy_id != home.copy_id and _is_serving(client, known, owner.copy_id):
        raise ShelfwiseError(
            f"The Feast project {project!r} in this Redis belongs to {owner.path} on {owner.host}, "
            "which is being served. Use another Redis database, or another project name."
        )
    claim(client, project, Owner.of(home, is_stable=True))


def stable_projects(client: RedisClient, home: Home) -> list[str]:
    """The projects that stock Feast keeps for this home, or for a copy that it has replaced."""
    known = owners(client)
    ours = {home.copy_id, *_abandoned_copies(client, known, home)}
    projects = [name for name, owner in known.items() if owner.is_stable and owner.copy_id in ours]
    return projects + [STABLE_PROJECT] * (STABLE_PROJECT not in known)


def renew_lease(client: RedisClient, project: str) -> None:
    # A full Redis refuses SET, but not EXPIRE.
    if not client.call("EXPIRE", _lease(project), str(LEASE_SECONDS)):
        with suppress(StoreUnavailableError):
            client.call("SET", _lease(project), "1", "EX", str(LEASE_SECONDS))


def end_lease(client: RedisClient, project: str) -> None:
    """Any other worker that serves the project takes the lease again within a second."""
    with suppress(StoreUnavailableError):
        client.call("UNLINK", _lease(project))


def droppable_projects(client: RedisClient, home: Home) -> list[str]:
    """The releases of this copy, and of abandoned copies, that no service is serving."""
    known = owners(client)
    copies = {home.copy_id, *_abandoned_copies(client, known, home)}
    return [
        project
        for project, owner in known.items()
        if owner.copy_id in copies
        and not (owner.is_stable or client.call("EXISTS", _lease(project)))
    ]


def idle_projects(client: RedisClient, home: Home) -> list[str]:
    """The releases of this home's other copies that run no service. They can be filled again."""
    known = owners(client)
    copies = _idle_copies(client, known, home)
    return [
        name for name, owner in known.items() if owner.copy_id in copies and not owner.is_stable
    ]


def drop(client: RedisClient, projects: Collection[str]) -> None:
    for project in projects:
        RedisBackend(client, project).drop()
        client.call("HDEL", _OWNERS, project)


def _idle_copies(client: RedisClient, known: dict[str, Owner], home: Home) -> set[str]:
    copies = {owner.copy_id for owner in known.values() if owner.home_id == home.identity.id}
    return {copy for copy in copies - {home.copy_id} if not _is_serving(client, known, copy)}


def _abandoned_copies(client: RedisClient, known: dict[str, Owner], home: Home) -> set[str]:
    """Idle copies that are known to be gone, or that have written nothing for days."""
    latest = {owner.copy_id: owner for owner in sorted(known.values(), key=lambda o: o.written_at)}
    cutoff = time.time() - ABANDONED_AFTER_DAYS * 86_400
    idle = (latest[copy] for copy in _idle_copies(client, known, home))
    return {owner.copy_id for owner in idle if owner.written_at < cutoff or owner.is_gone()}


def _is_serving(client: RedisClient, known: dict[str, Owner], copy_id: str) -> bool:
    projects = (project for project, owner in known.items() if owner.copy_id == copy_id)
    return any(client.call("EXISTS", _lease(project)) for project in projects)


def _lease(project: str) -> str:
    return f"served:{project}"


def delete_online(home: Home, client: RedisClient | None, erased: dict[str, float]) -> None:
    """`erased` has the time of each reader's erasure. A release imported later keeps the reader."""
    for release in home.releases():
        reader_ids = [reader_id for reader_id, time in erased.items() if release.predates(time)]
        backend_for(release, client).delete_entities("reader_id", reader_ids)
    if client is not None and erased:
        # A stable project may be older than the current release, and hold readers that it lacks.
        current = home.current()
        listed = current.index.readers.rows(erased) != NO_ROW
        gone = [
            reader_id
            for (reader_id, time), is_listed in zip(erased.items(), listed, strict=True)
            if current.predates(time) or not is_listed
        ]
        for backend in stable_backends(home, client):
            backend.delete_entities("reader_id", gone)


def stable_backends(home: Home, client: RedisClient) -> Sequence[RedisBackend]:
    return [RedisBackend(client, name) for name in stable_projects(client, home)]
