"""What the study's records from release 0.1.0 lack, and only the study knows."""

from typing import Any

from claimbench.measures import Case
from claimbench.results.run import Run

_TUNED = ["dbmdz/bert-base-german-cased"]
_SPLIT = [*_TUNED, "deepset/gbert-large"]
_POOLED: dict[str, Any] = {"main": {"variant": ""}}
_CLAIMS: dict[str, dict[str, Any]] = {
    "tag-forms": _POOLED | {"tested": [*_SPLIT, "google-bert/bert-base-german-cased", "bert-base-german-cased"]},
    # At version 1 it asked every model for the split, which the paper did not see in bert-base-german-cased.
    "tag-classes": _POOLED | {"tested": _SPLIT},
    "punctuation": _POOLED | {"tested": _SPLIT},
    **dict.fromkeys(("v-measure-order", "fine-tuned", "tag-class-certain"), _POOLED | {"tested": _TUNED}),
    **{claim: {"tested": _TUNED} for claim in ("data-size", "substitutes")},
}


def upgrade(run: Run, cases: tuple[Case, ...]) -> tuple[Run, tuple[Case, ...]]:
    return run.with_claim_facts("tags", _CLAIMS), cases
