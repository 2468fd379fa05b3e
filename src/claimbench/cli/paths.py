"""Paths on the command line."""

from pathlib import Path


def user_path(text: str) -> Path:
    """A shell leaves the tilde of --name=~/folder alone."""
    return Path(text).expanduser()
