"""An example study: does a word stay nearer to itself in another sentence than to other words?"""

from pathlib import Path

from claimbench.packages import Option, OwnData, StudyPackage

_HERE = Path(__file__).parent

PACKAGE = StudyPackage(
    toml=_HERE / "identity.toml",
    bench=[_HERE / "test_identity.py"],
    options=[
        Option("--neighbours", {"type": int, "metavar": "K", "help": "how many nearest words count (default: 1)"})
    ],
    own_data=OwnData("--nouns", "your own nouns, in a column `noun`", f"{__name__}.nouns:read_nouns", columns=["noun"]),
    views=f"{__name__}.views:VIEWS",
)
