from shelfwise.settings.section import Section


class FeatureSettings(Section):
    """How features are computed."""
