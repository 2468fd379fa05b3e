"""In neither paper: does the model itself rely on the trace that a probe reads?"""

from pathlib import Path

from claimbench.packages import PAIRS_FLAG, OwnData, StudyPackage

PACKAGE = StudyPackage(
    toml=Path("cases/use.toml"),
    bench=[Path("bench/test_use.py")],
    own_data=OwnData(
        *PAIRS_FLAG,
        read=f"{__name__}.data:read_pairs",
        columns=["a", "b", "next_a", "next_b"],
        question="Does the model use the difference, and what does erasing it cost?",
        needs="the columns a,b,next_a,next_b (the word that each sentence calls for)",
    ),
    views=f"{__name__}.views:VIEWS",
    earlier_quality=["behaves"],
)
