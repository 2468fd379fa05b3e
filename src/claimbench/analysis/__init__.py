"""Arrays -> numbers with intervals."""
