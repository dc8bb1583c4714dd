"""The exact engine: a channel as the list of its posteriors."""
