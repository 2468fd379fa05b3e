"""German sentences: the stand-in set, and the user's files."""
