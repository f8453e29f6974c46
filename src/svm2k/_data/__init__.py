"""X, y, weights and settings, each checked and converted in one place."""
