"""True degradations and upgrades of a channel graph, from which bounds follow. See docs/bounds.md."""
