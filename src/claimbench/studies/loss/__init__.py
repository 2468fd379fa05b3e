"""How well a model predicts plain text."""

from pathlib import Path

from claimbench.packages import OwnData, StudyPackage

PACKAGE = StudyPackage(
    toml=Path("cases/loss.toml"),
    bench=[Path("bench/test_loss.py")],
    own_data=OwnData(
        "--text",
        "your own held-out text for the claim text-loss, with one passage in each line",
        read=f"{__name__}.data:read_passages",
        narrows_run=False,
    ),
    views=f"{__name__}.views:VIEWS",
)
