"""The answers for each claim and model, derived from a record's cases (docs/reference/results.md)."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from claimbench.measures import JUDGED, Case, Check, Value, Verdict, natural
from claimbench.results import controls, main_cases
from claimbench.results.agreement import agreement_with, found_in_paper, paper_sentence
from claimbench.results.answer import AS_REPLICATION, Answer, answer_of, in_words
from claimbench.results.evidence import evidence_of, where_it_fails, why_not
from claimbench.results.joint import best_layer
from claimbench.results.key_number import KeyNumber, Part
from claimbench.results.main_cases import Scope
from claimbench.results.reproduction import Reproduction
from claimbench.results.run import DatasetInfo, Run

_UNFINISHED = (Verdict.NOT_RUN, Verdict.ERROR)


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
    datasets: list[str]  # that it rests on
    caveat: str | None  # of that data
    measure: str | None  # the name of the first checked value
    value: float | None
    low: float | None
    high: float | None
    parts: list[Part]
    wanted: Check | None  # that value's commonest threshold
    other_thresholds: bool  # whether some cases have another
    paper: float | None
    in_paper: str | None
    agreement: str | None
    evidence: str  # the counts and the mean as a sentence, or why nothing was judged
    where: str | None  # for the answer "partly", where it fails
    doubts: list[controls.Doubt]
    missing: str | None
    controls_not_run: list[str]
    cases: Sequence[Case] = field(repr=False, compare=False)  # those that decide it
    every_case: Sequence[Case] = field(repr=False, compare=False)  # of its scope

    @property
    def is_judged(self) -> bool:
        return any(verdict in self.counts for verdict in JUDGED)

    @property
    def mean(self) -> Value | None:
        """The key number with its interval."""
        return None if self.value is None else Value(self.value, self.low or 0.0, self.high or 0.0)

    @property
    def words(self) -> str:
        """The answer in the words that hold for any model."""
        return in_words(self.answer, self.counts)

    def to_json(self) -> dict[str, Any]:
        stored = {each.name: getattr(self, each.name) for each in fields(self) if each.compare}
        listed = {name: [each._asdict() for each in stored[name]] for name in ("parts", "doubts")}
        return stored | listed | {"answer": self.answer.value, "wanted": self.wanted and dict(vars(self.wanted))}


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
    about, caveat = run.claim(claim), " ".join(sorted({info.caveat for info in data.values() if info.caveat})) or None
    main, are_main = main_cases.deciding(run, every)
    cases = _at_best_layers(run, main) if about.at_any_layer else main
    judged = [case for case in cases if case.verdict in JUDGED]
    missing = main_cases.missing(run, scope, main) if judged else None
    tally = Counter(case.verdict for case in cases)
    counts = {verdict.value: tally[verdict] for verdict in Verdict if tally[verdict]}
    words = in_words(answer := answer_of(cases), counts)

    expected = found_in_paper(run, claim, model) if scope.is_main and are_main else None
    is_whole = expected is not None and not missing and "threshold" not in about.own
    number = KeyNumber.of(judged, with_paper=bool(expected))
    agreement = agreement_with(words, bool(expected)) if is_whole and judged else None
    in_paper = paper_sentence(run, claim, expected, number.paper, agreement) if judged and scope.is_main else None
    doubts, not_run = _controls(run, judged, by_claim)
    outcome = AS_REPLICATION.get(words, words) if is_whole and expected and not caveat else words
    if about.figures_within is not None and expected and judged:
        figures = Reproduction.of(every, about.figures_within)
        is_whole = is_whole and bool(figures.cases) and not any(case.verdict in _UNFINISHED for case in every)
        outcome = f"{words}; {figures.clause}" if is_whole else words
        agreement = ("disagree" if figures.misses else "agree") if is_whole else None
        has = None if number.paper is None else f"The paper has {number.paper:z.2f}."
        in_paper = " ".join(filter(None, [has, figures.sentence if figures.cases else None])) or None
    if words in ("holds", "mostly holds", "mixed"):
        outcome += "".join(f", but {doubt.clause}" for doubt in doubts if run.claim(doubt.control).in_answer)
    evidence = evidence_of(run, cases, counts, number, are_main, bool(missing)) if judged else why_not(answer, cases)
    where = where_it_fails(judged) if answer is Answer.PARTLY else None
    datasets = sorted({case.key.dataset for case in cases if not judged or case.verdict is not Verdict.NOT_RUN})
    sentences = [
        f"{about.statement or claim}{f' ({scope.name})' * bool(scope.name)}: {outcome}.",
        *(evidence, where, in_paper, *(doubt.sentence for doubt in doubts), missing),
        controls.not_run(not_run) if not_run else None,
        "The threshold is the user's own." * ("threshold" in about.own),
        caveat,
    ]
    return Finding(
        claim=claim,
        model=model,
        scope=scope.name,
        is_main=scope.is_main,
        answer=answer,
        standing="replication" if is_whole and expected else "extension",
        counts=counts,
        qualified_by=[doubt.control for doubt in doubts],
        says=" ".join(filter(None, sentences)),
        outcome=outcome,
        datasets=datasets,
        caveat=caveat,
        measure=number.name,
        value=number.mean.value if number.mean else None,
        low=number.mean.low if number.mean else None,
        high=number.mean.high if number.mean else None,
        parts=number.parts,
        wanted=next(iter(number.wanted), None),
        other_thresholds=len(number.wanted) > 1,
        paper=number.paper,
        in_paper=in_paper,
        agreement=agreement,
        evidence=evidence,
        where=where,
        doubts=doubts,
        missing=missing,
        controls_not_run=not_run,
        cases=cases,
        every_case=every,
    )


def _at_best_layers(run: Run, cases: Sequence[Case]) -> list[Case]:
    by_place = defaultdict(list)
    for case in cases:
        by_place[case.key._replace(layer=None)].append(case)
    fixed = len(main_cases.main_layers(run, cases[0].key))
    return [best_layer(own, max(fixed, len(own))) for own in by_place.values()]


def _controls(
    run: Run, judged: Sequence[Case], by_claim: Mapping[tuple[str, str], Sequence[Case]]
) -> tuple[list[controls.Doubt], list[str]]:
    """Give the doubts about the cases that hold, and the controls that might have cast some but were not run."""
    holding = [case for case in judged if case.holds]
    if not holding:
        return [], []
    claim, model = holding[0].key[:2]
    in_run = [name for name, about in run.claims.items() if claim in (about.qualifies, *about.also_qualifies)]
    doubts, not_run = [], []
    for control in dict.fromkeys([*run.claim(claim).controls, *in_run]):
        cases = by_claim.get((control, model), ())
        if all(case.verdict in _UNFINISHED for case in cases):
            not_run.append(control)
        elif doubt := controls.doubt(control, run.claim(control), controls.bearing_on(holding, cases)):
            doubts.append(doubt)
    return doubts, not_run
