from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """One table of `shelfwise.toml`. A field's docstring is its documentation for users."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)
