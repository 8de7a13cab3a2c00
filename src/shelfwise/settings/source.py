from shelfwise.settings.section import Section


class SourceSettings(Section):
    """How sources are read."""
