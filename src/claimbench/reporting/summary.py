"""The closing table, for a terminal."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable

from claimbench.measures import Verdict
from claimbench.reporting import lookups
from claimbench.reporting.answers import Answered, answers, failure_cluster
from claimbench.reporting.gaps import gaps, listed
from claimbench.reporting.grid import left_out
from claimbench.reporting.tables import one_line, shown
from claimbench.results.record import Record

WIDTH = 100
_COLUMNS = ("claim", "in plain words", "answer", "value", "wanted", "paper")
_MODELS, _CAUSES = 4, 4  # at most: models that get rows of their own; reasons of each kind
_LINES = 32  # for one model; with the header and the status, a run should fit in 40


def wrapped(text: str, indent: str = "") -> list[str]:
    """Wrap a text for the terminal. A path or an address is never broken, so that it can be copied."""
    options = {"break_on_hyphens": False, "break_long_words": False}
    return textwrap.wrap(one_line(text), WIDTH, initial_indent=indent, subsequent_indent=indent or "  ", **options)  # type: ignore[arg-type]


def summary(record: Record) -> str:
    """Give a record's closing table as text: each claim's answer, the caveats, and what was not measured."""
    every = answers(record)
    judged = [each for each in every if each.finding.is_judged]
    models = {each.finding.model for each in judged}
    table = _by_claim(judged) if len(models) > _MODELS else _by_model(judged)
    measured = lookups.measured(record.cases)
    notes = [
        *(f"{', '.join(datasets)}: {caveat}" for caveat, datasets in lookups.caveats(record, measured).items()),
        *lookups.model_notes(record, measured),
        *lookups.own_rule_notes(record, measured),
        *left_out(record, measured),
        failure_cluster(record),
    ]
    lines = [*_wrapped_all(lookups.warning(record)), *table, *_wrapped_all(notes)]
    unjudged = {each.finding.claim for each in every} - {each.finding.claim for each in judged}
    ending = _wrapped_all(_unmeasured(record, unjudged, _CAUSES))
    if len(models) == 1 and len(lines) + len(ending) > _LINES:
        ending = _wrapped_all(_unmeasured(record, unjudged, 0))
    return "\n".join([*lines, *ending]) or "No cases."


def _wrapped_all(notes: Iterable[str | None]) -> list[str]:
    return [line for note in notes if note for line in wrapped(note)]


def _by_model(judged: list[Answered]) -> list[str]:
    if not judged:
        return []
    rows = [list(map(shown, each.cells)) for each in judged]
    widths = [max(map(len, column)) for column in zip(_COLUMNS, *rows, strict=True)]
    widths[1] = max(len(_COLUMNS[1]), min(widths[1], WIDTH - sum(widths) + widths[1] - 2 * (len(widths) - 1)))

    def laid_out(row: list[str]) -> list[str]:
        first, *more = textwrap.wrap(row[1], widths[1]) or [""]
        padded = (cell.ljust(width) for cell, width in zip([row[0], first, *row[2:]], widths, strict=True))
        return ["  ".join(padded).rstrip(), *(" " * (widths[0] + 2) + line for line in more)]

    sections: defaultdict[str, list[str]] = defaultdict(list)
    for each, row in zip(judged, rows, strict=True):
        finding = each.finding
        heading = f"{finding.model}, on {listed(finding.datasets)}" if finding.caveat else finding.model
        sections[heading] += [*laid_out(row), *wrapped(each.remarks, "    ")]
    lines, table_width = laid_out(list(_COLUMNS)), sum(widths) + 2 * (len(widths) - 1)
    for heading, own in sections.items():
        lines += [f"-- {one_line(heading)} ".ljust(table_width, "-"), *own]
    starred = "; * marks a claim whose threshold differs by case" * any("*" in each.wanted for each in judged)
    return [*lines, f"A value is the median over the claim's cases{starred}."]


def _by_claim(judged: list[Answered]) -> list[str]:
    """Count, for a record of many models, how many give each answer."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for each in judged:
        counts[each.finding.claim][each.finding.answer] += 1
    qualified = Counter(each.finding.claim for each in judged if each.doubts)
    width = max(map(len, counts))
    lines = [f"{'claim':{width}}  models by answer"]
    for claim, own in counts.items():
        told = ", ".join(f"{answer} {n}" for answer, n in own.most_common())
        doubt = f"; a control qualifies {qualified[claim]} of them" if qualified[claim] else ""
        lines.append(one_line(f"{claim:{width}}  {told}{doubt}"))
    return lines


def _unmeasured(record: Record, unjudged: set[str], explained: int) -> list[str]:
    """Why cases do not apply matters here only where it leaves a claim without any answer."""
    every = gaps(record)
    lines = [gap.sentence for gap in every if gap.verdict is not Verdict.NOT_APPLICABLE][:_CAUSES]
    unjudged = unjudged - {
        case.key.claim for gap in every if gap.verdict is not Verdict.NOT_APPLICABLE for case in gap.cases
    }
    reasons = defaultdict(list)
    for claim, cases in lookups.grouped(record.cases, lambda case: case.key.claim).items():
        if claim in unjudged:
            reasons[Counter(case.reason for case in cases).most_common(1)[0][0]].append(claim)
    ranked = sorted(reasons.items(), key=lambda entry: -len(entry[1]))
    lines += [f"{listed(claims)}: not applicable: {reason}." for reason, claims in ranked[:explained]]
    if others := [claim for _, claims in ranked[explained:] for claim in claims]:
        lines.append(f"Not applicable, for reasons that the report gives: {listed(others)}.")
    return lines
