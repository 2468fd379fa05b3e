"""What the page's script works on: every case, the differences between models, and the files for download."""

import gzip
import json
from base64 import b64encode
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from claimbench.measures import JUDGED, Case
from claimbench.reporting import lookups, worst_items
from claimbench.reporting.claim_tables import criterion_of, own_tables, places
from claimbench.reporting.gaps import gaps
from claimbench.reporting.grid import worst_first
from claimbench.reporting.tables import Cell, Table, shown
from claimbench.results.evidence import remarks
from claimbench.results.flips import Flips
from claimbench.results.model_differences import Contender, between, judged_models
from claimbench.results.record import Record

MOST_COMPARED = 40  # models: the page holds every pair of them
_ITEMS, _FEWEST_ITEMS = 50_000, 5  # in the whole page, and for a case however many there are


class _Texts(dict[str, int]):
    """Each text stands once in the page, and is known by its number."""

    def number(self, content: Cell) -> int:
        return self.setdefault(shown(content), len(self))

    def table(self, table: Table) -> list[object]:
        return [self.number(table.title), *(list(map(self.number, row)) for row in (table.columns, *table.rows))]


def _thousandths(number: float) -> int:
    return round(1000 * round(number, 3))


def data(record: Record, flips: Sequence[Flips] = ()) -> dict[str, Any]:
    texts = _Texts({"": 0})
    rows, (compared, differences) = _rows(record, flips, texts), _differences(record, texts)
    limits = {
        shown(criterion_of(case)): [
            (each.name, end) for each in checks for end in (each.at_least, each.at_most) if end is not None
        ]
        for checks, case in {case.checks: case for case in record.cases}.items()
    }
    statements = {claim: about.statement for claim, about in record.run.claims.items()}
    found = {"rows": rows, "limits": limits, "statements": statements, "compared": compared, "differences": differences}
    return found | {"texts": list(texts)}


def _rows(record: Record, flips: Sequence[Flips], texts: _Texts) -> list[list[object]]:
    """Give a row for each case, worst first, as scripts/start.js reads it. Measured numbers are in thousandths."""
    gap_of = {case.key: number for number, gap in enumerate(gaps(record), 1) for case in gap.cases}
    place_of = {
        case.key: place
        for own in lookups.grouped(record.cases, lambda case: case.key.claim).values()
        for case, place in zip(own, places(own), strict=True)
    }
    deciding = {case.key for finding in record.findings for case in finding.cases if case.verdict in JUDGED}
    flips_of = {each.key: each for each in flips}
    room = _ITEMS // (sum(bool(case.wrong) for case in record.cases) or 1)
    most = min(worst_items.IN_TABLE, max(_FEWEST_ITEMS, room))
    rows = []
    for case in worst_first(list(record.cases)):
        gap, checked = gap_of.get(case.key, 0), [check.name for check in case.checks]
        words = [case.key.claim, *place_of[case.key], case.verdict.value, "yes" if case.key in deciding else "no"]
        words += [criterion_of(case), None if gap else _remark(case), worst_items.count(case)]
        tables = filter(None, [worst_items.of_one_case(case, flips_of.get(case.key), most), *own_tables(case)])
        row: list[object] = [*map(texts.number, words), gap, None if case.paper is None else _thousandths(case.paper)]
        row.append(list(map(texts.table, tables)))
        for name, value in sorted(case.values.items(), key=lambda entry: entry[0] not in checked[:1]):
            row += [texts.number(name), *map(_thousandths, (value.value, value.low, value.high))]
        rows.append(row)
    return rows


def _remark(case: Case) -> str:
    """Give a case's remark, without the parts of a reason that the row's numbers already tell."""
    parts = [case.reason or ""]
    if case.verdict in JUDGED:
        parts = [part for part in remarks(case) if not part.startswith("the paper has")]
    return "; ".join(filter(None, [*parts, case.known and f"known: {case.known}", case.details.get("note")]))


def _differences(record: Record, texts: _Texts) -> tuple[list[str], dict[str, list[list[int]]]]:
    """Give the models that have a claim in common with another, and each pair's differences by their two indexes."""
    models = judged_models(record)
    contenders = [Contender(record, model) for model in models] if 1 < len(models) <= MOST_COMPARED else []
    pairs = {
        (one.model, other.model): own for one, other in combinations(contenders, 2) if (own := between(one, other))
    }
    compared = [model for model in models if any(model in pair for pair in pairs)]
    return list(map(shown, compared)), {
        ",".join(str(compared.index(model)) for model in pair): [
            [
                *map(texts.number, (each.name, each.measure, each.verdict)),
                *map(_thousandths, (each.first, each.second, each.lead.value, each.lead.low, each.lead.high)),
            ]
            for each in own
        ]
        for pair, own in pairs.items()
    }


def packed(content: object) -> str:
    return b64encode(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6, mtime=0)).decode()
