"""Ettinger (2020): whether a model's predictions follow negation, and who did what."""

from pathlib import Path

from claimbench.packages import StudyPackage

PACKAGE = StudyPackage(Path("cases/negation.toml"), [Path("bench/test_negation.py")], views=f"{__name__}.views:VIEWS")
