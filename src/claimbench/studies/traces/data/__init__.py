"""English sentence pairs: the built-in sets, and the user's files."""
