"""Warstadt et al. (2020): which of English grammar's contrasts a model knows."""

from pathlib import Path

from claimbench.packages import StudyPackage

PACKAGE = StudyPackage(
    Path("cases/blimp.toml"),
    [Path("bench/test_blimp.py")],
    views=f"{__name__}.views:VIEWS",
    earlier_quality=["grammatical"],
)
