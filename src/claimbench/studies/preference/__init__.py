"""Does a model find the good sentence of a minimal pair the more probable?"""

from pathlib import Path

from claimbench.packages import PAIRS_FLAG, OwnData, StudyPackage

PACKAGE = StudyPackage(
    toml=Path("cases/preference.toml"),
    bench=[Path("bench/test_preference.py")],
    own_data=OwnData(
        *PAIRS_FLAG,
        read=f"{__name__}.data:read_pairs",
        columns=["good", "bad", "group", "language"],
        question="Does the model prefer the good sentence?",
        needs="the columns good,bad",
    ),
    views=f"{__name__}.views:VIEWS",
    earlier_quality=["prefers"],
)
