"""What a plugin may define, and the registry of what has been."""
