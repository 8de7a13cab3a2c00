"""The Feast entities. Every join key is a string."""

from feast import Entity, ValueType


def _entity(name: str, description: str) -> Entity:
    return Entity(
        name=name, join_keys=[f"{name}_id"], value_type=ValueType.STRING, description=description
    )


book = _entity("book", "One edition: a row of the catalogue, under the catalogue's own id.")
work = _entity("work", "All editions of one book.")
series = _entity("series", "A series of works.")
author = _entity("author", "An author, under a normalised spelling of their name.")
publisher = _entity("publisher", "A publisher, under a normalised spelling of its name.")
author_publisher = _entity("author_publisher", "An author with one publisher: 'author|publisher'.")
reader = _entity("reader", "A person who reads or rates books.")
