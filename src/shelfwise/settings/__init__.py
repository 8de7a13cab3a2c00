"""Settings: `shelfwise.toml`, overridden by the environment, overridden by flags."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import (
    BaseSettings,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from shelfwise.errors import InputError
from shelfwise.settings.models import (
    FeatureSettings,
    RatingSettings,
    RecommendationSettings,
    TextSettings,
)
from shelfwise.settings.sections import (
    OpenLibrarySettings,
    ReleaseSettings,
    ServingSettings,
    SourceSettings,
)

SETTINGS_FILE = "shelfwise.toml"


class Settings(BaseSettings):
    """Secrets and addresses are excluded from every dump, so a release can record the rest."""

    model_config = SettingsConfigDict(
        env_prefix="SHELFWISE_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        frozen=True,
        toml_file=SETTINGS_FILE,
        use_attribute_docstrings=True,
    )

    home: Path = Path(".shelfwise")
    """The folder that holds all of the installation's state."""

    feature_repo: Path | None = None
    """A feature repo with your own views, as `shelfwise init` writes it."""

    redis_url: SecretStr | None = Field(None, exclude=True)
    database_url: SecretStr | None = Field(None, exclude=True)
    source_password: SecretStr | None = Field(None, exclude=True)
    api_key: SecretStr | None = Field(None, exclude=True)
    admin_key: SecretStr | None = Field(None, exclude=True)
    ray_address: str | None = Field(None, exclude=True)

    source: SourceSettings = SourceSettings()
    openlibrary: OpenLibrarySettings = OpenLibrarySettings()
    features: FeatureSettings = FeatureSettings()
    text: TextSettings = TextSettings()
    ratings: RatingSettings = RatingSettings()
    recommendations: RecommendationSettings = RecommendationSettings()
    releases: ReleaseSettings = ReleaseSettings()
    serving: ServingSettings = ServingSettings()

    @field_validator("home", "feature_repo")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        """Resolve paths early, since Feast and BentoML change the working directory."""
        return path and path.expanduser().resolve()

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        """In descending priority."""
        return sources["init_settings"], sources["env_settings"], TomlConfigSettingsSource(cls)


class RecordedSettings(Settings):
    """Settings from arguments alone, which neither the file nor the environment changes."""

    model_config = SettingsConfigDict(toml_file=None)

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        return (sources["init_settings"],)


def load_settings(**flags: Any) -> Settings:
    """`flags` override the other sources, unless None. Pass a section's flags as a dict."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except (tomllib.TOMLDecodeError, SettingsError) as error:
        raise InputError(f"The settings cannot be read: {error}.") from None
    except ValidationError as error:
        errors = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise InputError(
            f"Bad setting {errors}. Correct it in {SETTINGS_FILE} or the SHELFWISE_ variables."
        ) from None


def child_environment(settings: Settings, redis_url: str | None) -> dict[str, str]:
    """This process's environment, with `settings` in place of its SHELFWISE_ variables."""
    values = settings.model_dump(mode="json") | {
        name: value.get_secret_value() for name, value in settings if isinstance(value, SecretStr)
    }
    variables = {
        f"SHELFWISE_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
        for name, value in (values | {"redis_url": redis_url}).items()
        if value is not None
    }
    others = {k: v for k, v in os.environ.items() if not k.upper().startswith("SHELFWISE_")}
    return others | variables
