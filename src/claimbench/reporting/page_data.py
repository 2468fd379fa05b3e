"""What the page's script works on: every case, and the files that it offers for download."""

import gzip
import json
from base64 import b64encode
from collections.abc import Mapping
from typing import Any

from claimbench.measures import JUDGED, Case
from claimbench.reporting import lookups
from claimbench.reporting.claim_tables import places
from claimbench.reporting.gaps import gaps
from claimbench.reporting.grid import worst_first
from claimbench.reporting.tables import one_line
from claimbench.results.record import Record


def cases(record: Record) -> dict[str, Any]:
    """Pack the cases for the page, worst first.

    Each text stands once in `texts`, and a row has its number; other numbers are in thousandths.

    A row is claim, model, data set, role, layer, variant, verdict, wanted, remark, the number of its reason in the
    list of gaps, the paper's figure, and then name, value, low and high for each of its values.
    """
    texts: dict[str, int] = {"": 0}

    def text(content: object) -> int:
        return texts.setdefault("" if content is None else one_line(str(content)), len(texts))

    gap_of = {case.key: number for number, gap in enumerate(gaps(record), 1) for case in gap.cases}
    place_of = {
        case.key: place
        for own in lookups.grouped(record.cases, lambda case: case.key.claim).values()
        for case, place in zip(own, places(own), strict=True)
    }
    rows = []
    for case in worst_first(list(record.cases)):
        wanted = " and ".join(f"{check.name} {check}" for check in case.checks)
        gap, checked = gap_of.get(case.key, 0), [check.name for check in case.checks]
        row: list[int | None] = [*map(text, [case.key.claim, *place_of[case.key], case.verdict, wanted])]
        row += [text(None if gap else _remark(case)), gap, None if case.paper is None else round(1000 * case.paper)]
        for name, value in sorted(case.values.items(), key=lambda entry: entry[0] not in checked[:1]):
            row += [text(name), *(round(1000 * round(each, 3)) for each in (value.value, value.low, value.high))]
        rows.append(row)
    return {"texts": list(texts), "rows": rows}


def _remark(case: Case) -> str:
    """Give a case's remark, without the parts of a reason that the row's numbers already tell."""
    parts = (case.reason or "").split("; ")
    if case.verdict in JUDGED:
        parts = [part for part in parts if ", wanted " not in part]
    return "; ".join(filter(None, [*parts, case.known and f"known: {case.known}", case.details.get("note")]))


def packed(files: Mapping[str, str]) -> str:
    return b64encode(gzip.compress(json.dumps(files).encode(), mtime=0)).decode()
