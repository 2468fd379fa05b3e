"""Cut a record down to what a reader needs, since each one that is published stays in git for good.

It keeps every main answer as it is, and the cases that those rest on. The papers' own models also keep the cases for
the figures by layer, with their distances and notes. No item's score is kept, nor why a failure is expected, which
cases/ says, nor which further data a word's case has read. Of the cases that do not apply, few are kept.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from findings_tables import BERT, GERMAN, T5

from claimbench.files import write_text
from claimbench.measures import JUDGED, Case, Key, Verdict
from claimbench.reasons import arguments_of
from claimbench.results import answer, main_cases, storage
from claimbench.results.findings import Finding
from claimbench.results.record import Record, as_file, as_lines, load
from claimbench.support.sequences import grouped

MOST_BYTES = 2_000_000
_IN_FULL = (BERT, T5, GERMAN)
_BY_LAYER = ("separable", "erased", "used")
_IN_TABLES = ("used", "closer", "preserved", "erased")  # the studies' own tables need all of their values
_FOR_FIGURES = ("mds", "pca", "curve", "by_size", "spread", "top_3_share")
_OF_A_FINDING = ("claim", "model", "scope", "answer", "outcome", "value", "low", "high")
_UNTRAINED_PROBE = ("traces-beyond-untrained", "separable")  # the claim and variant of a column in docs/findings.md


def abridged(record: Record) -> Record:
    main = [finding for finding in record.findings if finding.is_main]
    deciding = {case.key: case for each in main for case in main_cases.deciding(record.run, each.every_case)[0]}
    kept = set(deciding)
    for model in record.run.models:
        own = [case for case in record.cases if case.key.model == model]
        of_controls = [case for case in own if record.run.claim(case.key.claim).qualifies]
        kept |= {case.key for case in answer.bearing_on((c for c in own if c.key in deciding), of_controls)}
    for case in (case for finding in main for case in finding.every_case):
        is_for_a_figure = case.key.model in _IN_FULL and case.key.claim in _BY_LAYER
        if is_for_a_figure or case.key.role is None:
            kept.add(case.key)
    # Without these, a claim that does not apply, or that has no main answer, would leave no sign of having been run.
    answered = {(finding.claim, finding.model) for finding in main}
    others = (each for each in record.findings if not each.is_judged or (each.claim, each.model) not in answered)
    kept |= {case.key for finding in others for case in finding.every_case}
    repeating = (case for finding in record.findings for case in _repeating_why_not(finding))
    kept -= {case.key for case in repeating if not (case.values and case.key.claim in _BY_LAYER)}
    quoted = {doubt.says for finding in main for doubt in finding.doubts}
    cases = (_cut(case, case.key in deciding, quoted) for case in record.cases if case.key in kept)
    short = Record(record.run.but(abridged=True), tuple(cases))
    if main_answers(short) != main_answers(record):
        raise SystemExit("abridging would change an answer")
    return short


def main_answers(record: Record) -> list[Finding]:
    """Give the main findings, without their count of the cases that do not apply."""

    def uncounted(finding: Finding) -> Finding:
        counts = {name: count for name, count in finding.counts.items() if name != Verdict.NOT_APPLICABLE}
        return replace(finding, counts=counts) if counts else replace(finding, counts={}, says="", sentences=[])

    return [uncounted(each) for each in record.findings if each.is_main]


def _repeating_why_not(finding: Finding) -> Sequence[Case]:
    """List the cases that do not apply, except those that the finding needs to say so."""
    if all(case.verdict is Verdict.NOT_APPLICABLE for case in finding.cases):
        commonest = max(grouped(finding.cases, lambda case: case.reason).values(), key=len)
        return [case for case in finding.cases if case is not commonest[0]]
    # The run would seem to lack a data set, or a word's layer, that lost all of its cases.
    judged = [case.key for case in finding.cases if case.verdict is not Verdict.NOT_APPLICABLE]
    datasets, places = {key.dataset for key in judged}, {key._replace(layer=None) for key in judged}
    of_words = (case for case in finding.cases if case.key.role is not None and case.key.dataset in datasets)
    return [case for case in of_words if case.key._replace(layer=None) not in places]


def _cut(case: Case, decides: bool, quoted: set[str | None]) -> Case:
    judged_by = {*list(case.values)[:1], *(check.name for check in case.checks)}
    is_of_a_word = case.key.role is not None  # these are most of the cases
    has_all = not is_of_a_word or case.key.claim in _IN_TABLES
    has_all |= (case.key.claim, case.key.plain.variant) == _UNTRAINED_PROBE
    values = {
        name: value if decides and case.verdict in JUDGED and name in judged_by else replace(value, noise=())
        for name, value in case.values.items()
        if has_all or name in judged_by
    }
    left_out = set(_FOR_FIGURES)
    if is_of_a_word and case.details.get("says") not in quoted:
        left_out.add("says")
    if is_of_a_word and case.key.model not in _IN_FULL:
        left_out |= {"distances", "note"}
    details = {name: detail for name, detail in case.details.items() if name not in left_out}
    is_of_one_model = not case.rests_on or len(case.rests_on.models) == 1
    rests_on = None if is_of_a_word and is_of_one_model else case.rests_on
    reason = missed["doubt"] if (missed := arguments_of(case.reason, "missed")) else case.reason
    return replace(case, reason=reason, values=values, details=details, rests_on=rests_on, known=None, items=None)


def as_text(record: Record) -> str:
    """Give a results file without its empty fields."""
    _, every, noise = storage.pack(record.cases)
    cases = []
    for stored in every:
        stored["checks"] = [{k: v for k, v in check.items() if v is not None} for check in stored["checks"]]
        cases.append({name: part for name, part in stored.items() if name in Key._fields or part not in (None, [], {})})
    findings = ({name: found[name] for name in _OF_A_FINDING} for found in (each.to_json() for each in record.findings))
    parts = {
        "run": json.dumps(record.run.plain(), ensure_ascii=False),
        "findings": as_lines(findings),
        "cases": as_lines(cases),
        "noise": json.dumps(noise),
    }
    return as_file(parts)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a results file, or its folder")
    parser.add_argument("out", type=Path, help="the published file")
    args = parser.parse_args()
    if (size := len((text := as_text(abridged(load(args.results)))).encode())) > MOST_BYTES:
        raise SystemExit(f"the abridged record has {size:,} bytes, and may have {MOST_BYTES:,}")
    write_text(args.out, text)
