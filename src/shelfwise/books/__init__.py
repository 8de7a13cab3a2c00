"""What is particular to books: ISBNs, names, titles and series. Plain Python, fit for a request."""

TAG_KINDS = ("subjects", "people", "places", "times")
