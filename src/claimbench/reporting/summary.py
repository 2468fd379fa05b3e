"""The closing table, for a terminal."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from claimbench.measures import Verdict, natural
from claimbench.reporting import lookups, worst_items
from claimbench.reporting.answers import Answered, answers, failure_cluster, shortfalls, with_rows
from claimbench.reporting.gaps import gaps, listed
from claimbench.reporting.grid import left_out
from claimbench.reporting.tables import one_line
from claimbench.results.agreement import NOT_TESTED
from claimbench.results.answer import Answer, joined
from claimbench.results.findings import Finding
from claimbench.results.record import Record
from claimbench.results.run import OWN_STUDY

WIDTH = 100
_COLUMNS = ("claim", "in plain words", "answer")
_LEAST_ANSWER_WIDTH, _INDENT = 26, "    "
_MODELS, _CAUSES = 4, 4  # at most: models that get rows of their own; reasons of each kind
_WITH_ITEMS = 3  # answers, at most
_KEY = "A case is one data set, word and layer. Brackets hold 95% intervals."
_LINES = 42  # for one model; with the header and the status, a run should fit in 50


def wrapped(text: str, indent: str = "") -> list[str]:
    """Wrap a text for the terminal. A path or an address is never broken, so that it can be copied."""
    options = {"break_on_hyphens": False, "break_long_words": False}
    return textwrap.wrap(one_line(text), WIDTH, initial_indent=indent, subsequent_indent=indent or "  ", **options)  # type: ignore[arg-type]


def summary(record: Record) -> str:
    """Give a record's closing table as text: each claim's answer, the caveats, and what was not measured."""
    every = answers(record)
    judged = [each for each in every if each.finding.is_judged]
    models = {each.finding.model for each in judged}
    table = _by_claim(record, judged) if len(models) > _MODELS else _by_model(record, judged)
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


def _cells(each: Answered) -> list[str]:
    found = each.finding
    scope = f" ({found.scope})" if found.scope and found.is_main else ""
    return [one_line(text) for text in (found.claim, each.words + scope, found.outcome)]


def _by_model(record: Record, judged: list[Answered]) -> list[str]:
    if not judged:
        return []
    rows, further = with_rows(record, judged)
    claim, words, answer = (max(map(len, column)) for column in zip(_COLUMNS, *map(_cells, rows), strict=True))
    answer = min(answer, max(_LEAST_ANSWER_WIDTH, WIDTH - claim - words - 4))
    widths = claim, max(len(_COLUMNS[1]), min(words, WIDTH - claim - answer - 4)), answer

    def laid_out(cells: Iterable[str]) -> Iterator[str]:
        columns = [textwrap.wrap(cell, width) for cell, width in zip(cells, widths, strict=True)]
        for line in zip_longest(*columns, fillvalue=""):
            yield "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()

    sections: defaultdict[tuple[str, str], list[Answered]] = defaultdict(list)
    for each in rows:
        sections[each.finding.model, "" if each.finding.is_main else each.finding.scope].append(each)
    lines = list(laid_out(_COLUMNS))
    with_items = [each.finding for each in rows if _shows_items(record, each.finding)][:_WITH_ITEMS]
    for model, data in sorted(sections, key=lambda section: (natural(section[0]), natural(section[1]))):
        lines.append(f"-- {one_line(model + f', on {data}' * bool(data))} ".ljust(sum(widths) + 4, "-"))
        for each in sections[model, data]:
            lines += [*laid_out(_cells(each)), *_explained(record, each)]
            if any(each.finding is found for found in with_items):
                lines += [f"{_INDENT}Its worst items, with their scores:"]
                lines += worst_items.lines(each.finding.every_case, _INDENT + "  ")
        beside = [each for each in further if each.finding.model == model and not data]
        lines += _wrapped_all(_section_notes(sections[model, data], beside))
    return [*lines, _KEY, *_wrapped_all(shortfalls(record, rows))]


def _shows_items(record: Record, found: Finding) -> bool:
    """Items stand under a failure, and under the one case that answers a question of the user's own."""
    if any(case.verdict is Verdict.FAILS and case.wrong for case in found.cases):
        return True
    study = record.run.claim(found.claim).study
    is_own = study == OWN_STUDY or record.run.dataset(study, found.scope).own
    return bool(is_own and len(found.cases) == 1 and found.cases[0].key.layer is None and found.cases[0].wrong)


def _explained(record: Record, each: Answered) -> list[str]:
    """Give the lines under an answer. The page has each doubt at more length."""
    found = each.finding
    sentences = [found.evidence, None if found.in_paper == NOT_TESTED else found.in_paper, found.where, *each.beside]
    # A doubt that is in the answer already is counted only under the claim that it is chiefly about.
    doubts = [
        doubt
        for doubt in found.doubts
        if doubt.clause not in found.outcome or record.run.claim(doubt.control).qualifies == found.claim
    ]
    if clear := [doubt.counted for doubt in doubts if doubt.fails]:
        sentences.append(f"But {', and '.join(clear)}.")
    if unclear := [doubt.control for doubt in doubts if not doubt.fails]:
        sentences.append(f"Inconclusive control{'s' * (len(unclear) > 1)}: {', '.join(unclear)}.")
    texts = [" ".join(filter(None, sentences)), *(each.by_dataset if found.answer is Answer.PARTLY else ())]
    return [line for text in texts for line in wrapped(text, _INDENT)]


def _section_notes(rows: list[Answered], further: list[Answered]) -> Iterator[str]:
    if untested := list(dict.fromkeys(each.finding.claim for each in rows if each.finding.in_paper == NOT_TESTED)):
        is_all = all(each.finding.in_paper in (None, NOT_TESTED) for each in rows)
        yield NOT_TESTED if is_all else f"{listed(untested)}: {NOT_TESTED}"
    main = {each.finding.claim: each.finding.words for each in rows if not each.finding.scope}
    others: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for found in (each.finding for each in further if each.finding.words != main.get(each.finding.claim)):
        others[found.claim, found.outcome].append(found.scope)
    if further:
        told = "; ".join(f"{claim} on {joined(names)} ({words})" for (claim, words), names in others.items())
        yield f"On further data the claims hold or fail alike{f', except for {told}' * bool(told)}."


def _by_claim(record: Record, judged: list[Answered]) -> list[str]:
    """Count, for a record of many models, how many give each answer."""
    rows: defaultdict[str, list[Answered]] = defaultdict(list)
    for each in with_rows(record, judged)[0]:
        rows[each.finding.claim + f" ({each.finding.scope})" * bool(each.finding.scope)].append(each)
    width = max(map(len, rows))
    lines = [f"{'claim':{width}}  models by answer"]
    for claim, own in rows.items():
        counts = Counter(", ".join([each.finding.words, *each.finding.outcome.split(", ")[1:]]) for each in own)
        told = [f"{answer} ({count})" for answer, count in counts.most_common()]
        told += [
            f"a control casts doubt on {count}" for count in [sum(bool(each.finding.doubts) for each in own)] if count
        ]
        told += [f"partial for {count}" for count in [sum(bool(each.finding.missing) for each in own)] if count]
        lines += textwrap.wrap(
            one_line(f"{claim:{width}}  {'; '.join(told)}"), WIDTH, subsequent_indent=" " * (width + 2)
        )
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
