"""Parsing of ISBNs, names, titles and series. It avoids pandas, since requests use it too."""

TAG_KINDS = ("subjects", "people", "places", "times")
