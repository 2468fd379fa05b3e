"""Clausen (2023): what German BERT knows about the question tags ja, ne, nicht and oder."""

from pathlib import Path

from claimbench.files import user_path
from claimbench.packages import Option, OwnData, StudyPackage
from claimbench.studies.tags.data.sentences import TAG_COLUMNS

_TUNED = ["dbmdz/bert-base-german-cased"]
_SPLIT = [*_TUNED, "deepset/gbert-large"]
_POOLED: dict[str, object] = {"main": {"variant": ""}}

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
        prepare=f"{__name__}.data.preparing:PREPARER",
    ),
    views=f"{__name__}.views:VIEWS",
    earlier_claims={
        "tag-forms": _POOLED | {"tested": [*_SPLIT, "google-bert/bert-base-german-cased", "bert-base-german-cased"]},
        # At version 1 it asked every model for the split, which the paper did not see in bert-base-german-cased.
        "tag-classes": _POOLED | {"tested": _SPLIT},
        "punctuation": _POOLED | {"tested": _SPLIT},
        **dict.fromkeys(("v-measure-order", "fine-tuned", "tag-class-certain"), _POOLED | {"tested": _TUNED}),
        **{claim: {"tested": _TUNED} for claim in ("data-size", "substitutes")},
    },
)
