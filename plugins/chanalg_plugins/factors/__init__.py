"""Factors of several variables, and the sum of inputs."""
