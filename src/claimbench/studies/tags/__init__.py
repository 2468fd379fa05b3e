"""Clausen (2023): what German BERT knows about the question tags ja, ne, nicht and oder."""

from pathlib import Path

from claimbench.files import user_path
from claimbench.packages import Option, OwnData, StudyPackage
from claimbench.studies.tags.data.sentences import TAG_COLUMNS

PACKAGE = StudyPackage(
    toml=Path("cases/tags.toml"),
    bench=[Path("bench", name) for name in ("test_tag_vectors.py", "test_tag_prediction.py", "test_controls.py")],
    options=[
        Option(
            "--save-tuned",
            {"type": user_path, "metavar": "DIR", "help": "write the fine-tuned model to this empty folder"},
            one_model=True,
            needs_claim="fine-tuned",
        )
    ],
    own_data=OwnData(
        "--tags",
        "your own German sentences",
        read=f"{__name__}.data.tags_file:read_tags",
        columns=[*TAG_COLUMNS, "id"],
        prepare=f"{__name__}.data.raw_records:PREPARER",
    ),
    views=f"{__name__}.views:VIEWS",
    earlier_quality=[],
    upgrade=f"{__name__}.upgrade:upgrade",
)
