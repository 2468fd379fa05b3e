"""The study's pairs: built in, or from a file of the user's."""
