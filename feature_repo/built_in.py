"""Shelfwise's own views and feature services, imported so that `feast apply` registers them."""

from shelfwise.feature_repo.activity_views import *  # noqa: F403
from shelfwise.feature_repo.feature_services import *  # noqa: F403
from shelfwise.feature_repo.views import *  # noqa: F403
