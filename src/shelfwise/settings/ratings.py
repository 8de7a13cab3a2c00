from shelfwise.settings.section import Section


class RatingSettings(Section):
    """The models of a book's and a reader's rating."""
