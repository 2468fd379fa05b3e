"""What a terminal shows of a record: one line for each answer, and the differences between two models."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from claimbench.measures import Verdict
from claimbench.reporting import lookups, remedies, tables, worst_items
from claimbench.reporting.answers import Answered, answers
from claimbench.reporting.tables import one_line
from claimbench.results.model_differences import Contender, between, judged_models, not_compared
from claimbench.results.record import Record
from claimbench.results.run import OWN_STUDY
from claimbench.support.sequences import grouped, listed, natural

WIDTH = 100
_MODELS, _CAUSES = 4, 4  # at most: models that get rows of their own; reasons for cases that were not measured
_ALIGNED_ID, _INDENT = 18, "      "  # a longer id pushes its words to the right
_DIFFERENCE_COLUMNS = ("claim", "first", "second", "lead", "the first is", "only on")
_VERDICTS = ("better", "worse", "higher", "lower", "cannot tell")
HOW_MODELS_ARE_COMPARED = (
    "A claim of quality is better or worse, and the lead is how much better the first model is. Other claims only "
    "describe a model, and the lead is how much higher its value is. The intervals are paired, and widened so that the "
    "chance of any false difference is at most 5%. Where the models share only some cases, all three numbers are of "
    "those."
)


def wrapped(text: str, indent: str = "", hanging: str = "") -> list[str]:
    """Wrap a text for the terminal. A path or an address is never broken, so that it can be copied."""
    options = {"break_on_hyphens": False, "break_long_words": False, "subsequent_indent": hanging or indent or "  "}
    return textwrap.wrap(one_line(text), WIDTH, initial_indent=indent, **options)  # type: ignore[arg-type]


def _wrapped_all(notes: Iterable[str]) -> list[str]:
    return [line for note in notes for line in wrapped(note)]


def summary(record: Record, verbose: bool = False) -> str:
    """Give a record's closing table as text. With `verbose`, each answer has its evidence and its worst items."""
    every = [each for each in answers(record) if each.comes_first or verbose]
    by_model = grouped((each for each in every if each.finding.is_judged), lambda each: each.finding.model)
    if len(by_model) > _MODELS and not verbose:
        table = list(_by_claim([each for own in by_model.values() for each in own]))
    else:
        blocks = (["", *_of_model(record, by_model[model], verbose)] for model in sorted(by_model, key=natural))
        table = [line for block in blocks for line in block][1:]
    measured = lookups.measured(record.cases)
    notes = [
        *lookups.notes(record, measured, with_paper=verbose),
        *lookups.left_out(record, measured, only_own=not verbose),
    ]
    closing = [*_wrapped_all(note for note in notes if note != lookups.INCOMPLETE), *_unmeasured(record, verbose)]
    for each in remedies.incomplete([each for each in every if each.comes_first]):
        closing += [*wrapped(f"{each.what}: {each.why} To add what is missing:"), f"  {one_line(each.command or '')}"]
    opening = _wrapped_all([*lookups.warning(record), *lookups.assumed_languages(record)])
    return "\n".join([*opening, *table, *closing, *_not_applicable(record, every, verbose)]) or "No cases."


def cautions(record: Record) -> list[str]:
    """Give the lines that must be read even without the answers: warnings, and what could not be measured."""
    return [*_wrapped_all(lookups.warning(record)), *_unmeasured(record, verbose=False)]


def _of_model(record: Record, own: Sequence[Answered], verbose: bool) -> Iterator[str]:
    facts = record.run.model(model := own[0].finding.model)
    kind = ", ".join(filter(None, [facts.objective, *(facts.language or ())[:3]]))
    yield from wrapped(f"{model} ({kind})" if kind else model)
    for study, rows in grouped(own, lambda each: each.study).items():
        heading, *lines = _table(record, study, rows)
        yield heading
        for each, line in zip(rows, lines, strict=True):
            yield line
            if verbose:
                yield from wrapped(" ".join(each.evidence), _INDENT)
                items = worst_items.lines(each.finding.cases, f"{_INDENT}  ") if each.comes_first else []
                yield from [f"{_INDENT}Its worst items, with their scores:", *items] if items else []
            elif each.layers:
                yield from wrapped(each.layers, _INDENT)
    starred = grouped((each for each in own if each.footnote and not verbose), lambda each: each.footnote)
    for footnote, rows in starred.items():
        yield from wrapped(f"* {', '.join(dict.fromkeys(each.finding.claim for each in rows))}: {footnote}.")


def _table(record: Record, study: str, rows: Sequence[Answered]) -> list[str]:
    """Lay out a study's heading and one line for each answer. Only a claim's plain words are ever cut short."""
    labels = [f"{each.label} *" if each.footnote else each.label for each in rows]
    label_width, id_width = max(map(len, labels)), min(_ALIGNED_ID, max(len(each.finding.claim) for each in rows))
    title, words = lookups.study_title(record, study), [each.words for each in rows]
    if len(scopes := {each.finding.scope for each in rows}) == 1 and not any(each.finding.is_main for each in rows):
        title, words = f"{title}, on {scopes.pop()}", [each.claim_words for each in rows]
    lefts = [
        one_line(f"  {label:{label_width}}  {each.finding.claim:{id_width}}  {text}")
        for label, each, text in zip(labels, rows, words, strict=True)
    ]
    if study == OWN_STUDY:
        better = [record.run.claim(each.finding.claim).watch.get(each.finding.measure or "", "") for each in rows]
        last, cells = "wanted", [str(each.finding.wanted or way) for each, way in zip(rows, better, strict=True)]
    else:
        last, cells = "paper", ["" if each.finding.paper is None else f"{each.finding.paper:z.2f}" for each in rows]
    figures = ["value", *(each.figure.whole for each in rows)]
    ends = [last if any(cells) else "", *cells]
    rights = [f"{figure:{max(map(len, figures))}}  {end}".rstrip() for figure, end in zip(figures, ends, strict=True)]
    lefts = [one_line(title), *lefts]
    column = min(max(map(len, lefts)), WIDTH - 2 - max(map(len, rights)))
    lines = []
    endings = ["", *(each.words.removeprefix(each.claim_words).strip() for each in rows)]
    for left, right, scope in zip(lefts, rights, endings, strict=True):
        lines.append(f"{_fitted(left, WIDTH - 2 - len(right), scope):{column}}  {right}".rstrip())
    return lines


def _fitted(text: str, room: int, scope: str) -> str:
    """Cut a line short, but keep the scope at its end, which may be all that tells it from the next."""
    ending = f"... {scope}".rstrip() if text.endswith(scope) and len(scope) < room // 3 else "..."
    return text if len(text) <= room else text[: room - len(ending)] + ending


def _by_claim(rows: Sequence[Answered]) -> Iterator[str]:
    """Count, for a record of many models, how many give each answer."""
    groups = grouped(rows, lambda each: f"{each.finding.claim} ({each.finding.scope})".removesuffix(" ()"))
    width = max(map(len, groups))
    yield f"{'claim':{width}}  models by answer; * marks a doubt from a control"
    for claim, own in groups.items():
        counts = Counter(f"{each.finding.words} *" if each.footnote else each.finding.words for each in own)
        told = "; ".join(f"{answer} ({count})" for answer, count in counts.most_common())
        yield from wrapped(f"{claim:{width}}  {told}", hanging=" " * (width + 2))


def _cut(sentences: Sequence[str], verbose: bool, what: str) -> list[str]:
    hidden = 0 if verbose else max(0, len(sentences) - _CAUSES)
    more = [f"And {hidden} more, for other reasons: {what}."] if hidden else []
    return _wrapped_all([*sentences[: len(sentences) - hidden], *more])


def _unmeasured(record: Record, verbose: bool) -> list[str]:
    lost = [gap for gap in remedies.gaps(record) if gap.verdict is not Verdict.NOT_APPLICABLE]
    others = list(dict.fromkeys(case.key.claim for gap in lost[_CAUSES:] for case in gap.cases))
    return _cut([f"{gap.verdict.capitalize()}, {gap.what}: {gap.reason}" for gap in lost], verbose, listed(others))


def _not_applicable(record: Record, every: Sequence[Answered], verbose: bool) -> list[str]:
    """Say why claims have no answer: those that the user has asked for, or all if that is all there is to say."""
    answered = {each.finding.claim for each in every if each.finding.answer != Verdict.NOT_APPLICABLE}
    run, own = record.run, {name for name, info in record.run.datasets.items() if info.own}
    is_asked = verbose or not answered or run.filters.claims or (run.filters.datasets and not own)
    on_own_data = {case.key.claim for case in record.cases if case.key.dataset in own}
    asked = (each for each in every if is_asked or each.study == OWN_STUDY or each.finding.claim in on_own_data)
    unanswered = {each.finding.claim for each in asked} - answered
    by_claim = grouped((case for case in record.cases if case.key.claim in unanswered), lambda c: c.key.claim)
    reasons = grouped(by_claim, lambda claim: Counter(c.reason for c in by_claim[claim]).most_common(1)[0][0])
    ranked = sorted(reasons.items(), key=lambda entry: -len(entry[1]))
    others = listed([claim for _, claims in ranked[_CAUSES:] for claim in claims])
    return _cut([f"{listed(claims)}: not applicable: {reason}." for reason, claims in ranked], verbose, others)


def differences(first: Contender, second: Contender) -> str:
    """Give the table of `claimbench compare-models`."""
    found = between(first, second)
    rows: list[list[tables.Cell]] = [
        [each.name, each.first, each.second, each.lead, each.verdict, each.shared] for each in found
    ]
    counts = Counter[str](each.verdict for each in found)
    told = [f"{word} in {counts[word]}" for word in _VERDICTS if counts[word] or word not in ("higher", "lower")]
    opening = f"{first.model} (first) beside {second.model} (second): {', '.join(told)}."
    table = tables.plain(tables.without_empty_columns(tables.Table("", _DIFFERENCE_COLUMNS, rows)))
    return "\n".join(
        [*wrapped(opening), table.rstrip(), *wrapped(not_compared(first, second)), *wrapped(HOW_MODELS_ARE_COMPARED)]
    )


def comparing(record: Record, verbose: bool) -> list[str]:
    """Compare the two models that the user named, or say how to compare two of more."""
    models = judged_models(record) if record.run.filters.models else []
    if len(models) > 2:
        return ["To compare two of the models: claimbench compare-models RESULTS --model=NAME --model=NAME"]
    both = [Contender(record, name) for name in models]
    if verbose or len(both) != 2:
        return ["", differences(*both), ""] if len(both) == 2 and between(*both) else []
    clear = grouped((each for each in between(*both) if each.verdict != "cannot tell"), lambda each: each.verdict)
    told = "; ".join(f"{word} in {listed([each.name for each in own])}" for word, own in clear.items())
    return (
        wrapped(f"Beside {models[1]}, {models[0]} is {told or 'clearly different in no claim'}.")
        if between(*both)
        else []
    )
