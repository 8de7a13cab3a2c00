"""Which home owns each Feast project in a Redis, and when a project's keys may be deleted.

Each copy of a home writes projects of its own, and records them in one hash. A service holds a
lease on the project that it serves, which keeps builds from deleting that project as unused.
"""

import json
import socket
import time
from collections.abc import Collection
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
_OWNERS_KEY = "shelfwise:projects"


@dataclass(frozen=True)
class Owner:
    home_id: str
    copy_id: str
    host: str
    path: str
    written_at: float
    is_stable: bool
    """True for a stable project, which `feast materialize` writes. False for a release's."""

    @classmethod
    def of(cls, home: Home, *, is_stable: bool = False) -> Self:
        host, path = socket.gethostname(), str(home.path)
        return cls(home.stored_identity.id, home.copy_id, host, path, time.time(), is_stable)

    def is_deleted(self) -> bool:
        """Whether the copy was on this machine and has been deleted or replaced."""
        if self.host != socket.gethostname():
            return False
        try:
            return Home(Path(self.path)).copy_id != self.copy_id
        except ShelfwiseError, OSError:
            with suppress(OSError):  # The folder may exist but be unreadable to this user.
                return not Path(self.path).exists()
            return False


def owners(client: RedisClient) -> dict[str, Owner]:
    """The owner of each project, by project name."""
    reply = client.call("HGETALL", _OWNERS_KEY)
    pairs = zip(reply[::2], reply[1::2], strict=True)
    return {project.decode(): Owner(**json.loads(owner)) for project, owner in pairs}


def claim(client: RedisClient, project: str, owner: Owner) -> None:
    """Call it before the first write, so that the keys of a killed writer can be found."""
    client.call("HSET", _OWNERS_KEY, project, json.dumps(asdict(owner)))


def claim_stable(client: RedisClient, project: str, home: Home) -> None:
    """Take ownership of a stable project, unless its current owner is being served."""
    by_project = owners(client)
    owner = by_project.get(project)
    if owner and owner.copy_id != home.copy_id and _is_serving(client, by_project, owner.copy_id):
        raise ShelfwiseError(
            f"The Feast project {project!r} in this Redis belongs to {owner.path} on {owner.host}, "
            "which is being served. Use another Redis database, or another project name."
        )
    claim(client, project, Owner.of(home, is_stable=True))


def stable_backends(home: Home, client: RedisClient) -> list[RedisBackend]:
    """The stable projects of this copy and of abandoned copies, and the default one if unowned."""
    by_project = owners(client)
    copies = _own_and_abandoned_copies(client, by_project, home)
    names = [n for n, owner in by_project.items() if owner.is_stable and owner.copy_id in copies]
    if STABLE_PROJECT not in by_project:
        names.append(STABLE_PROJECT)
    return [RedisBackend(client, name) for name in names]


def own_stable_backends(home: Home, client: RedisClient) -> list[RedisBackend]:
    own = (n for n, o in owners(client).items() if o.is_stable and o.copy_id == home.copy_id)
    return [RedisBackend(client, name) for name in sorted(own)]


def renew_lease(client: RedisClient, project: str) -> None:
    # A full Redis refuses SET, but not EXPIRE.
    if not client.call("EXPIRE", _lease_key(project), str(LEASE_SECONDS)):
        with suppress(StoreUnavailableError):
            client.call("SET", _lease_key(project), "1", "EX", str(LEASE_SECONDS))


def end_lease(client: RedisClient, project: str) -> None:
    """Any other worker that serves the project takes the lease again within a second."""
    with suppress(StoreUnavailableError):
        client.call("UNLINK", _lease_key(project))


def droppable_projects(client: RedisClient, home: Home) -> list[str]:
    """The releases of this copy, and of abandoned copies, that no service is serving."""
    by_project = owners(client)
    copies = _own_and_abandoned_copies(client, by_project, home)
    return [
        project
        for project, owner in by_project.items()
        if owner.copy_id in copies
        and not (owner.is_stable or client.call("EXISTS", _lease_key(project)))
    ]


def idle_projects(client: RedisClient, home: Home) -> list[str]:
    """The releases of this home's other copies that run no service. They can be filled again."""
    by_project = owners(client)
    copies = _idle_copies(client, by_project, home)
    return [n for n, owner in by_project.items() if owner.copy_id in copies and not owner.is_stable]


def drop(client: RedisClient, projects: Collection[str]) -> None:
    for project in projects:
        RedisBackend(client, project).drop()
        client.call("HDEL", _OWNERS_KEY, project)


def _idle_copies(client: RedisClient, by_project: dict[str, Owner], home: Home) -> set[str]:
    copies = {owner.copy_id for owner in by_project.values() if owner.home_id == home.identity.id}
    return {copy for copy in copies - {home.copy_id} if not _is_serving(client, by_project, copy)}


def _own_and_abandoned_copies(
    client: RedisClient, by_project: dict[str, Owner], home: Home
) -> set[str]:
    """This copy's id, and those of idle copies that were deleted or have not written for days."""
    latest = {o.copy_id: o for o in sorted(by_project.values(), key=lambda o: o.written_at)}
    cutoff = time.time() - ABANDONED_AFTER_DAYS * 86_400
    idle = (latest[copy] for copy in _idle_copies(client, by_project, home))
    return {home.copy_id, *(o.copy_id for o in idle if o.written_at < cutoff or o.is_deleted())}


def _is_serving(client: RedisClient, by_project: dict[str, Owner], copy_id: str) -> bool:
    projects = (project for project, owner in by_project.items() if owner.copy_id == copy_id)
    return any(client.call("EXISTS", _lease_key(project)) for project in projects)


def _lease_key(project: str) -> str:
    return f"served:{project}"


def delete_online(home: Home, client: RedisClient | None, erased_at: dict[str, float]) -> None:
    """Delete erased readers from each project, unless its data were imported after the erasure."""
    for release in home.releases():
        reader_ids = [reader_id for reader_id, time in erased_at.items() if release.predates(time)]
        backend_for(release, client).delete_entities("reader_id", reader_ids)
    if client is not None and erased_at:
        # A stable project may be older than the current release, and hold readers that it lacks.
        current = home.current()
        rows = current.index.readers.rows(erased_at)
        reader_ids = [
            reader_id
            for (reader_id, time), row in zip(erased_at.items(), rows, strict=True)
            if current.predates(time) or row == NO_ROW
        ]
        for backend in stable_backends(home, client):
            backend.delete_entities("reader_id", reader_ids)
