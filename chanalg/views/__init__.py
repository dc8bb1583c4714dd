"""Results as text, JSON, HTML and CSV. Showing a result computes nothing."""
