"""What every stage uses: errors, settings, caches, progress and compilation."""
