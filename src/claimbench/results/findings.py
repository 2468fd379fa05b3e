"""The answers for each claim and model, derived from a record's cases (docs/reference/results.md)."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from claimbench.measures import IS_SAMPLE, SCORED, Case, Check, Value, Verdict
from claimbench.results import main_cases, wording
from claimbench.results.answer import Answer, Doubt, answer_of, doubt_from, in_words
from claimbench.results.joint import KeyNumber, Part, best_layer, widened
from claimbench.results.main_cases import Lack, Scope
from claimbench.results.run import DatasetInfo, Run
from claimbench.support.sequences import grouped, natural

_UNFINISHED = (Verdict.NOT_RUN, Verdict.ERROR)
_AGREEMENT = {"holds": "agree", "mostly holds": "mostly agree", "mostly fails": "mostly disagree", "fails": "disagree"}
_UNSTORED = {"is_stored": False}


@dataclass(frozen=True)
class Finding:
    """One answer. docs/reference/results.md explains the fields that have no comment here."""

    claim: str
    model: str
    scope: str
    is_main: bool  # false for a further data set or a file of the user's
    answer: Answer
    standing: Literal["replication", "extension"]
    counts: dict[str, int]
    qualified_by: list[str]
    says: str
    outcome: str
    measure: str | None  # the name of the first checked value
    value: float | None
    low: float | None
    high: float | None
    parts: list[Part]
    wanted: Check | None  # that value's commonest threshold
    paper: float | None
    in_paper: str | None
    agreement: str | None
    doubts: list[Doubt]  # the strongest first
    missing: str | None
    controls_not_run: list[str]
    headline: str = field(metadata=_UNSTORED)  # the outcome without its doubt
    sentences: list[str] = field(metadata=_UNSTORED)  # the evidence, which `says` has after the outcome
    lack: Lack | None = field(metadata=_UNSTORED)
    cases: Sequence[Case] = field(repr=False, compare=False, metadata=_UNSTORED)  # those that decide it
    every_case: Sequence[Case] = field(repr=False, compare=False, metadata=_UNSTORED)  # of its scope

    @property
    def is_judged(self) -> bool:
        """Whether it has a verdict, or a value that needs none."""
        return any(verdict in self.counts for verdict in SCORED)

    @property
    def mean(self) -> Value | None:
        """The key number with its interval."""
        return None if self.value is None else Value(self.value, self.low or 0.0, self.high or 0.0)

    @property
    def words(self) -> str:
        """The answer in the words that hold for any model."""
        return in_words(self.answer, self.counts)

    @property
    def strong_doubts(self) -> list[Doubt]:
        return _strong(self.words, self.doubts)

    def to_json(self) -> dict[str, Any]:
        stored = {each.name: getattr(self, each.name) for each in fields(self) if each.metadata.get("is_stored", True)}
        listed = {name: [each._asdict() for each in stored[name]] for name in ("parts", "doubts")}
        return stored | listed | {"answer": self.answer.value, "wanted": self.wanted and self.wanted.to_json()}


def _strong(words: str, doubts: Sequence[Doubt]) -> list[Doubt]:
    return [doubt for doubt in doubts if doubt.is_strong and words in ("holds", "mostly holds", "mixed")]


def findings(run: Run, cases: Sequence[tuple[Case, Mapping[str, DatasetInfo]]]) -> tuple[Finding, ...]:
    """Derive the findings from cases, each with the data that it rests on."""
    scopes, by_claim = defaultdict(list), defaultdict(list)
    data_of: defaultdict[tuple[str, str, Scope], dict[str, DatasetInfo]] = defaultdict(dict)
    for case, data in cases:
        claim, model = case.key[:2]
        scopes[place := (claim, model, main_cases.scope_of(run.claim(claim), case.key, data))].append(case)
        data_of[place] |= data
        by_claim[claim, model].append(case)
    claims = list(dict.fromkeys([*run.claims, *sorted(claim for claim, _ in by_claim)]))
    ordered = sorted(scopes, key=lambda place: (claims.index(place[0]), natural(place[1]), place[2]))
    return tuple(_finding(run, place[2], scopes[place], data_of[place], by_claim) for place in ordered)


def _finding(
    run: Run,
    scope: Scope,
    every: Sequence[Case],
    data: Mapping[str, DatasetInfo],
    by_claim: Mapping[tuple[str, str], Sequence[Case]],
) -> Finding:
    claim, model = every[0].key[:2]
    about, caveat = run.claim(claim), " ".join(sorted({info.caveat for info in data.values() if info.caveat}))
    main, are_main = main_cases.deciding(run, every)
    cases = _at_best_layers(run, main) if about.at_any_layer else main
    judged = [case for case in cases if case.verdict in SCORED]
    lack = main_cases.lack(run, scope, main) if judged else None
    tally = Counter(case.verdict for case in cases)
    counts = {verdict.value: tally[verdict] for verdict in Verdict if tally[verdict]}
    words = in_words(answer := answer_of(cases), counts)

    expected = _found_in_paper(run, claim, model) if scope.is_main and are_main else None
    is_whole = expected is not None and not lack and "threshold" not in about.own
    number = KeyNumber.of(judged, with_paper=bool(expected))
    agreement = _agreement(words, bool(expected)) if is_whole else None
    in_paper = wording.in_paper(about, expected, number.paper, agreement) if judged and scope.is_main else None
    outcome = headline = wording.AS_REPLICATION.get(words, words) if is_whole and expected and not caveat else words
    if about.figures_within is not None and expected and judged:
        published, misses = _against_figures(every, about.figures_within)
        is_whole = is_whole and bool(published) and not any(case.verdict in _UNFINISHED for case in every)
        headline, outcome = words, f"{words}; {wording.figures_clause(published, misses)}" if is_whole else words
        agreement = ("disagree" if misses else "agree") if is_whole else None
        in_paper = wording.figures_sentence(published, misses, about.figures_within) if published else None
    doubts, not_run = _controls(run, judged, by_claim)
    outcome += "".join(f", but {wording.doubt_clause(doubt)}" for doubt in _strong(words, doubts)[:1])
    sentences = [
        wording.evidence(about, judged, counts, number, are_main) if judged else wording.why_not(cases, answer),
        wording.where_it_fails(judged) if answer is Answer.PARTLY else None,
        in_paper,
        *map(wording.doubt_sentence, doubts),
        missing := wording.lacks(lack) if lack else None,
        wording.controls_not_run(not_run) if not_run else None,
        "The threshold is the user's own." if "threshold" in about.own else None,
        caveat,
    ]
    opening = f"{about.statement or claim}{f' ({scope.name})' if scope.name else ''}: {outcome}."
    return Finding(
        claim=claim,
        model=model,
        scope=scope.name,
        is_main=scope.is_main,
        answer=answer,
        standing="replication" if is_whole and expected else "extension",
        counts=counts,
        qualified_by=[doubt.control for doubt in doubts],
        says=" ".join(filter(None, [opening, *sentences])),
        outcome=outcome,
        measure=number.name,
        value=number.mean.value if number.mean else None,
        low=number.mean.low if number.mean else None,
        high=number.mean.high if number.mean else None,
        parts=number.parts,
        wanted=next(iter(number.wanted), None),
        paper=number.paper,
        in_paper=in_paper,
        agreement=agreement,
        doubts=doubts,
        missing=missing,
        controls_not_run=not_run,
        headline=headline,
        sentences=list(filter(None, sentences)),
        lack=lack,
        cases=cases,
        every_case=every,
    )


def _found_in_paper(run: Run, claim: str, model: str) -> bool | None:
    """Tell whether the paper found the claim in this very model, or give None if it did not test it."""
    about, facts = run.claim(claim), run.model(model)
    if facts.arguments or facts.in_place:  # it is altered, as by quantizing, or may be
        return None
    name = model.removesuffix(f"@{facts.revision}")
    return True if name in (about.tested or ()) else False if about.contrary and name in about.contrary.models else None


def _agreement(words: str, expected: bool) -> str | None:
    order = list(_AGREEMENT)
    return _AGREEMENT[words if expected else order[-1 - order.index(words)]] if words in order else None


def _against_figures(cases: Sequence[Case], within: float) -> tuple[list[Case], list[Case]]:
    """Give the cases that have a published figure, and those that miss it. A sample may miss by its own error too."""
    published = [case for case in cases if case.paper is not None and case.values]

    def agrees(case: Case) -> bool:
        value = widened(case.first, len(published))
        low, high = (value.low, value.high) if case.details.get(IS_SAMPLE) else (value.value, value.value)
        return round(low - within, 6) <= (case.paper or 0.0) <= round(high + within, 6)

    return published, [case for case in published if not agrees(case)]


def _at_best_layers(run: Run, cases: Sequence[Case]) -> list[Case]:
    by_place = grouped(cases, lambda case: case.key._replace(layer=None))
    fixed = len(main_cases.main_layers(run, cases[0].key))
    return [best_layer(own, max(fixed, len(own))) for own in by_place.values()]


def _controls(
    run: Run, judged: Sequence[Case], by_claim: Mapping[tuple[str, str], Sequence[Case]]
) -> tuple[list[Doubt], list[str]]:
    """Give the doubts about the cases that hold, and the controls that might have cast some but were not run."""
    holding = [case for case in judged if case.holds]
    if not holding:
        return [], []
    claim, model = holding[0].key[:2]
    doubts, not_run = [], []
    for control in dict.fromkeys([*run.claim(claim).controls, *run.controls_of(claim)]):
        cases = by_claim.get((control, model), ())
        if all(case.verdict in _UNFINISHED for case in cases):
            not_run += [control] if control in run.claim(claim).controls or cases else []
        elif doubt := doubt_from(control, run.claim(control), holding, cases):
            doubts.append(doubt)
    return sorted(doubts, key=lambda doubt: (not doubt.is_strong, -doubt.fails, -doubt.inconclusive)), not_run
