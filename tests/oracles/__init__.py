"""Answers that owe nothing to chanalg: no module here imports it. Each answer states its own error."""
