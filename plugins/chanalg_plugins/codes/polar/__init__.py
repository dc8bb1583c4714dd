"""Polar codes: each bit channel between a degradation and an upgrade, after Tal and Vardy."""
