"""A hold-out is a build on less data: the same feature functions, into a scratch store."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from shelfwise.catalogue.tables import Catalogue
from shelfwise.releases.features import write_features
from shelfwise.releases.release import Release, link_tree
from shelfwise.store.definitions import Definitions


@contextmanager
def holdout(release: Release, less: Catalogue, services: Sequence[str]) -> Iterator[Release]:
    """A scratch release with the views of `services`, computed from `less`.

    `less` may lack events and labels, but has the release's books, works and readers, row for row.
    """
    settings = release.settings
    # Inside the home, where files can be linked, and where the next build clears what a kill left.
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=release.home) as folder:
        scratch = Release(Path(folder), release.manifest, less)
        link_tree(release.path / "index", scratch.path / "index")
        link_tree(release.identities, scratch.identities)
        link_tree(release.artifacts / "kept", scratch.artifacts / "kept")
        definitions = Definitions.load(settings).only(services)
        for view in definitions.file_views:
            link_tree(release.history / view.name, scratch.history / view.name)
        write_features(scratch, less, definitions, settings)
        yield scratch
