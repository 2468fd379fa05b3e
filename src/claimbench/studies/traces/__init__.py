"""Celikkanat et al. (2020): passivization and negation leave traces that nullspace projection removes."""

from pathlib import Path

from claimbench.files import user_path
from claimbench.packages import PAIRS_FLAG, Option, OwnData, StudyPackage
from claimbench.studies.traces.data.pairs import PAIR_COLUMNS, SENTENCE_COLUMNS


def _iterations(text: str) -> int | str:
    return int(text) if text.isdecimal() else text


PACKAGE = StudyPackage(
    toml=Path("cases/traces.toml"),
    bench=[Path("bench", name) for name in ("test_traces.py", "test_transfer.py", "test_controls.py")],
    options=[
        Option("--eraser", {"metavar": "inlp|mean|leace", "help": "default: inlp"}),
        Option("--iterations", {"type": _iterations, "metavar": "N|until-chance", "help": "INLP steps (default: 2)"}),
        Option(
            "--save-erasers",
            {"type": user_path, "metavar": "DIR", "help": "write the fitted erasers to this folder"},
            needs_claim="erased",
        ),
    ],
    own_data=OwnData(
        *PAIRS_FLAG,
        read=f"{__name__}.data.pairs_file:read_pairs",
        columns=[*PAIR_COLUMNS, *(column for both in SENTENCE_COLUMNS.values() for column in both)],
        prepare=f"{__name__}.data.pairs_file:PREPARER",
        question="Is the difference encoded, and can it be erased?",
        needs="the columns a,b",
    ),
    views=f"{__name__}.views:VIEWS",
    earlier_quality=["separable"],
    upgrade=f"{__name__}.upgrade:upgrade",
)
