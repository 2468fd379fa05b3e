"""Hu et al. (2020): whether a model's surprisals follow the syntax of a sentence."""

from pathlib import Path

from claimbench.packages import OwnData, StudyPackage

PACKAGE = StudyPackage(
    Path("cases/syntaxgym.toml"),
    own_data=OwnData("--suite", "your own test suite in SyntaxGym's JSON format", read=f"{__name__}.data:read_suite"),
    views=f"{__name__}.views:VIEWS",
    on_request=True,
)
