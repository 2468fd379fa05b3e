"""What the study's records from earlier releases lack, and only the study knows."""

from dataclasses import replace
from typing import Any

from claimbench.measures import Case, Dependencies
from claimbench.results.run import Run
from claimbench.studies.traces.transfers import BETWEEN_MODELS, matching_transfer

_ON_BERT: dict[str, Any] = {"tested": ["google-bert/bert-base-uncased", "bert-base-uncased"]}
_CLAIMS = dict.fromkeys(("separable", "erased", "closer", "preserved", "transfer-dataset"), _ON_BERT) | {
    "transfer-role": _ON_BERT | {"main": {"dataset": "templ-neg", "role": "subject", "variant": "verb"}}
}
_CODE_LENGTH = "beyond-untrained"
_SICK = ["sick-pas", "sick-neg"]
_MAIN_DATASETS = {
    claim: ["templ-pas", "templ-neg", *_SICK] for claim in ("separable", "erased", "closer", "preserved")
} | {
    "transfer-dataset": _SICK,
    "transfer-role": ["templ-neg"],
    "transfer-objective": _SICK,
}


def upgrade(run: Run, cases: tuple[Case, ...]) -> tuple[Run, tuple[Case, ...]]:
    upgraded = _without_borrowed_doubt(_with_main_cases(run.with_claim_facts("traces", _CLAIMS)))
    return upgraded, tuple(_resting(run, case) for case in cases)


def _without_borrowed_doubt(run: Run) -> Run:
    """Let the code lengths qualify `separable` alone. Release 0.3.0 applied them to claims that they do not measure."""
    if not (borrowers := (control := run.claim(_CODE_LENGTH)).also_qualifies):
        return run
    own = control.but(also_qualifies=[], otherwise="an untrained model codes the labels in as few bits")
    others = {
        claim: about.but(controls=[each for each in about.controls if each != _CODE_LENGTH])
        for claim, about in run.claims.items()
        if claim in borrowers
    }
    return run.but(claims=run.claims | others | {_CODE_LENGTH: own})


def _with_main_cases(run: Run) -> Run:
    """Fix the depths and data sets of each answer, which up to release 0.2.0 were whatever the run had."""
    fixed = {
        claim: about.but(main={"layer": ["first", "middle", "last"], "dataset": _MAIN_DATASETS[claim]} | about.main)
        for claim, about in run.claims.items()
        if about.study == "traces" and claim in _MAIN_DATASETS and "layer" not in about.main
    }
    return run.but(claims=run.claims | fixed) if fixed else run


def _resting(run: Run, case: Case) -> Case:
    """Add the second data set or model that a transfer was measured from."""
    key = case.key
    if case.rests_on or not key.variant or run.claim(key.claim).study not in ("traces", ""):
        return case
    if key.claim == "transfer-dataset":
        return replace(case, rests_on=Dependencies.of([key], [key.variant]))
    if key.claim in BETWEEN_MODELS:
        models = {name: {"layers": run.model(name).layers or 1} for name in (key.model, key.variant)}
        return replace(case, rests_on=Dependencies.of([key, matching_transfer(key, key.variant, models)]))
    return case
