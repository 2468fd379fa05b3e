"""The record of a run: save, load, merge, compare."""
