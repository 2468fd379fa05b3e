"""Plumbing that knows nothing of models or claims: the cache, the output manifest, progress and paths."""
