"""The combined service, reading Redis through redis-py's pipelines. See plumbing.py."""

from shelfwise.services.combined import Shelfwise

from plumbing import use_pipelines

__all__ = ["Shelfwise"]

use_pipelines()
