"""Engines turn a channel's graph into numbers."""
