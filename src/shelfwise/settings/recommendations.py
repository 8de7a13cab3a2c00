from shelfwise.settings.section import Section


class RecommendationSettings(Section):
    """The recommenders."""
