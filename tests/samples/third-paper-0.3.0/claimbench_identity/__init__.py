"""An example study: does a word stay nearer to itself in another sentence than to other words?"""

from pathlib import Path

from claimbench.packages import StudyPackage

PACKAGE = StudyPackage(toml=Path(__file__).with_name("identity.toml"))
