"""Errors that a user can act on. The CLI prints them; services return `code` and `status`."""


class ShelfwiseError(Exception):
    """The message gives the bad value and the fix. It never holds a secret or a reader's id."""

    code = "failed"
    status = 500


class InputError(ShelfwiseError, ValueError):
    """A file, setting or request that cannot be used as it is."""

    code = "invalid_input"
    status = 400


class UnknownBookError(ShelfwiseError, LookupError):
    """The catalogue has no such book."""

    code = "unknown_book"
    status = 404


class ModelUnavailableError(ShelfwiseError):
    """The catalogue lacks the data needed to train this model."""

    code = "model_unavailable"
    status = 409


class NoReleaseError(ShelfwiseError):
    """Nothing has been published yet, or the requested release has been deleted."""

    code = "no_release"
    status = 503


class StoreUnavailableError(ShelfwiseError):
    """The online store or the feedback log is down or being refilled. Retrying may work."""

    code = "store_unavailable"
    status = 503


class MigrationNeededError(NoReleaseError):
    def __init__(self, subject: str) -> None:
        super().__init__(f"{subject} has an older format. Run `shelfwise migrate`.")


class DamagedReleaseError(NoReleaseError):
    """A file of a release is missing or truncated, or a model is incompatible with this code."""
