"""The one list of recommenders. It imports none of them, so that the CLI can read it at once."""

import importlib
import inspect
import sys
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import TYPE_CHECKING

from shelfwise import paths
from shelfwise.errors import InputError
from shelfwise.settings.models import ModelSettings, RecommendationSettings

if TYPE_CHECKING:
    from shelfwise.recommend.base import Recommender

RANKER = "ranker"


def _built_in(path: str, *, ranker: bool = True, served: bool = True) -> ModelSettings:
    location = {"class": f"shelfwise.recommend.models.{path}", "folder": paths.ROOT}
    return ModelSettings.model_validate(location | {"ranker": ranker, "served": served})


BUILT_IN: Mapping[str, ModelSettings] = {
    "popular": _built_in("popular:Popular"),
    "trending": _built_in("trending:Trending"),
    "user-knn": _built_in("user_knn:UserKnn", ranker=False),
    "item-item": _built_in("item_item:ItemItem"),
    "lightfm": _built_in("lightfm:LightFmFactors"),
    "content": _built_in("content:Content"),
    "idf-user-knn": _built_in("idf_user_knn:IdfUserKnn", served=False),
    "transitions": _built_in("transitions:Transitions", served=False),
    "author-knn": _built_in("author_knn:AuthorKnn", served=False),
}


def registered(settings: RecommendationSettings) -> dict[str, ModelSettings]:
    """The built-in models, then the user's own."""
    if taken := sorted(settings.models.keys() & {RANKER, "blend", *BUILT_IN}):
        raise InputError(f"[recommendations.models.{taken[0]}] has a built-in name. Rename it.")
    return {**BUILT_IN, **settings.models}


def served_names(settings: RecommendationSettings | None = None) -> list[str]:
    """The names that a request may give as its `model`."""
    models = registered(settings) if settings else BUILT_IN
    return [RANKER, *(name for name, spec in models.items() if spec.served)]


def model_class(spec: ModelSettings) -> type[Recommender]:
    """Import a model's class. Its module may be installed, or lie in `spec.folder`."""
    module, _, name = spec.class_path.partition(":")
    sys.path.append(folder := str(spec.folder))
    try:
        found: type[Recommender] = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"The model class {spec.class_path!r} cannot be imported ({error}). Install it, or put "
            f"its module in {spec.folder}."
        ) from None
    finally:
        del sys.path[-1 - sys.path[::-1].index(folder)]
    return found


def check_models(settings: RecommendationSettings) -> None:
    """Raise InputError unless each model's class can be imported and takes its options."""
    from shelfwise.recommend.base import Recommender

    for name, spec in registered(settings).items():
        found = model_class(spec)
        if not (is_dataclass(found) and issubclass(found, Recommender)):
            raise InputError(f"{spec.class_path} must be a dataclass that extends Recommender.")
        try:
            inspect.signature(found.fit).bind(None, **spec.options)
        except TypeError as error:
            raise InputError(
                f"The options of the model {name!r} are wrong: `fit` {error}."
            ) from None
