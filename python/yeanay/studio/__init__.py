"""The browser application: teach a model in the naming game, record a study, or view its events."""
