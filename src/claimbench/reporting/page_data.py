"""What the page's script works on: every answer and case, the differences between models, and the files."""

import gzip
import json
from base64 import b64encode
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from claimbench.measures import SCORED, Case, Value, Verdict
from claimbench.reasons import arguments_of
from claimbench.reporting import comparison, remedies, worst_items
from claimbench.reporting.answers import Answered
from claimbench.reporting.claim_tables import criterion_of, own_tables, places
from claimbench.reporting.tables import Cell, Table, shown
from claimbench.results.compare import Comparison
from claimbench.results.failures import of_case
from claimbench.results.joint import slack
from claimbench.results.model_differences import Contender, between, judged_models
from claimbench.results.record import Record
from claimbench.support.sequences import grouped

MOST_COMPARED = 40  # models: the page holds every pair of them
_ITEMS = 100_000  # in the whole page
_WORST_FIRST = (Verdict.ERROR, Verdict.FAILS, Verdict.INCONCLUSIVE, Verdict.NOT_RUN, Verdict.HOLDS)


class _Texts(dict[str, int]):
    """Each text stands once in the page, and is known by its number."""

    def number(self, content: Cell) -> int:
        return self.setdefault(shown(content), len(self))

    def table(self, table: Table) -> list[object]:
        return [self.number(table.title), *(list(map(self.number, row)) for row in (table.columns, *table.rows))]


def _numbers(value: Value, places: int) -> list[float]:
    return [*(round(each, places) + 0.0 for each in (value.value, value.low, value.high)), places]


def answer_key(each: Answered) -> str:
    return shown(f"{each.finding.claim}|{each.finding.scope}|{each.finding.model}")


def data(record: Record, answered: Sequence[Answered], changes: Comparison | None) -> dict[str, Any]:
    texts, deciding = (
        _Texts({"": 0}),
        {case.key for each in answered for case in each.finding.cases if case.verdict in SCORED},
    )

    def order(case: Case) -> tuple[object, ...]:
        return case.key not in deciding, (*_WORST_FIRST, case.verdict).index(case.verdict), slack(case)

    cases = sorted(record.cases, key=order)
    numbers = {case.key: at for at, case in enumerate(cases)}
    of_claim = grouped(answered, lambda each: (each.finding.claim, each.finding.model))

    def answer(each: Answered) -> dict[str, Any]:
        found = each.finding
        controls = (
            other for name in record.run.controls_of(found.claim) for other in of_claim.get((name, found.model), ())
        )
        about = record.run.claim(found.claim)
        words = [
            each.words,
            found.outcome,
            f"{about.statement or found.claim}. Criterion: {about.criterion or 'none'}.",
        ]
        return {
            "place": [*map(texts.number, (found.claim, found.model, found.words, each.figure.whole))],
            "words": [*map(texts.number, [*words, *each.evidence])],
            "cases": sorted(numbers[case.key] for case in found.cases),
            "controls": [
                answer_key(other)
                for other in controls
                if other.finding.scope == found.scope and other.finding.is_judged
            ],
        }

    limits = {
        shown(criterion_of(case)): [
            (each.name, end) for each in checks for end in (each.at_least, each.at_most) if end is not None
        ]
        for checks, case in {case.checks: case for case in cases}.items()
    }
    found = {
        "rows": _rows(record, cases, deciding, changes, texts),
        "answers": {answer_key(each): answer(each) for each in answered},
    }
    found |= {"limits": limits, "statements": {claim: about.statement for claim, about in record.run.claims.items()}}
    return found | _differences(record, texts) | {"texts": list(texts)}


def _rows(
    record: Record, cases: Sequence[Case], deciding: set[Any], changes: Comparison | None, texts: _Texts
) -> list[list[object]]:
    """Give a row for each case, as scripts/start.js reads it."""
    gap_of = {case.key: number for number, gap in enumerate(remedies.gaps(record), 1) for case in gap.cases}
    by_claim = grouped(cases, lambda case: case.key.claim).values()
    place_of = {case.key: place for own in by_claim for case, place in zip(own, places(own), strict=True)}
    flips_of, before = (
        {each.key: each for each in changes.flips} if changes else {},
        dict(changes.before if changes else ()),
    )
    regressed = {each.key: each for each in changes.regressions} if changes else {}
    counts, rows = [len(case.wrong) for case in cases if case.wrong], []
    most = None if sum(counts) <= _ITEMS else max(worst_items.IN_TABLE, _ITEMS // len(counts))
    for case in cases:
        gap, checked = gap_of.get(case.key, 0), [check.name for check in case.checks]
        change = f"regression: {comparison.describe(regressed[case.key])}" if case.key in regressed else None
        words = [case.key.claim, *place_of[case.key], case.verdict.value, "yes" if case.key in deciding else "no"]
        words += [criterion_of(case), None if gap else _remark(case, change), count := worst_items.count(case)]
        tables, items = own_tables(case), of_case(case, flips_of.get(case.key), most)
        if items:
            cut = f"; these are the first {len(items)}" if len(items) < len(case.wrong) else ""
            tables.insert(0, worst_items.table(items, f"{count}{cut}", with_cases=False))
        row: list[object] = [*map(texts.number, words), gap, case.paper, list(map(texts.table, tables))]
        for name, value in sorted(case.values.items(), key=lambda entry: entry[0] not in checked[:1]):
            was, digits = (
                before.get(case.key, {}).get(name),
                value.places(3, [c for c in case.checks if c.name == name]),
            )
            row.append([texts.number(name), *_numbers(value, digits), *([] if was is None else [was])])
        rows.append(row)
    return rows


def _remark(case: Case, regression: str | None) -> str:
    """Give a case's remark, without what the row's numbers already tell. Nothing excuses a regression."""
    missed = arguments_of(case.reason, "missed")
    excuse = regression or (case.known and f"known: {case.known}")
    return "; ".join(filter(None, [excuse, missed["doubt"] if missed else case.reason, case.details.get("note")]))


def _differences(record: Record, texts: _Texts) -> dict[str, Any]:
    """Give the models that have a claim in common with another, and each pair's differences by their two indexes."""
    models = judged_models(record)
    contenders = [Contender(record, model) for model in models] if 1 < len(models) <= MOST_COMPARED else []
    pairs = {(a.model, b.model): own for a, b in combinations(contenders, 2) if (own := between(a, b))}
    compared = [model for model in models if any(model in pair for pair in pairs)]
    differences = {
        ",".join(str(compared.index(model)) for model in pair): [
            [
                *map(texts.number, (each.name, each.measure, each.verdict)),
                *(texts.number(each.first), texts.number(each.second), texts.number(each.shared)),
                *_numbers(each.lead, each.lead.places(3)),
            ]
            for each in own
        ]
        for pair, own in pairs.items()
    }
    return {"compared": list(map(shown, compared)), "differences": differences}


def packed(content: object) -> str:
    return b64encode(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6, mtime=0)).decode()
