from shelfwise.settings.section import Section


class OpenLibrarySettings(Section):
    """How `shelfwise enrich` asks Open Library."""
