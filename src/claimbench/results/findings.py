"""The answers for each claim and model, derived from a record's cases (docs/results.md)."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from statistics import fmean
from typing import Any, Literal, NamedTuple

from claimbench.measures import JUDGED, Case, Check, Key, Value, Verdict, natural
from claimbench.results import controls, main_cases
from claimbench.results.answer import AS_REPLICATION, Answer, answer_of, counted, in_words
from claimbench.results.correction import standing_after_holm
from claimbench.results.joint import best_layer, joint_mean
from claimbench.results.main_cases import Scope
from claimbench.results.run import DatasetInfo, Run

NOT_TESTED = "The paper did not test this model."
_PLACES = {"layer": "layer", "role": "role", "dataset": "data set", "variant": "variant", "reading": "reading"}
_AGREEMENT = {"holds": "agree", "mostly holds": "mostly agree", "mostly fails": "mostly disagree", "fails": "disagree"}


class Part(NamedTuple):
    """A finding's key number on one data set and role."""

    dataset: str
    role: str | None
    layers: list[int]
    value: float
    low: float
    high: float
    paper: float | None

    @property
    def mean(self) -> Value:
        return Value(self.value, self.low, self.high)


@dataclass(frozen=True)
class Finding:
    """One answer. docs/results.md explains each field."""

    claim: str
    model: str
    scope: str
    is_main: bool
    answer: Answer
    standing: Literal["replication", "extension"]
    counts: dict[str, int]
    qualified_by: list[str]
    says: str
    outcome: str
    datasets: list[str]
    caveat: str | None
    measure: str | None
    value: float | None
    low: float | None
    high: float | None
    parts: list[Part]
    wanted: Check | None
    other_thresholds: bool
    paper: float | None
    in_paper: str | None
    agreement: str | None
    evidence: str
    where: str | None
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

    expected = _expected(run, claim, model) if scope.is_main and are_main else None
    is_whole = expected is not None and not missing and "threshold" not in about.own
    number = _KeyNumber.of(judged, with_paper=bool(expected))
    agreement = _agreement(words, bool(expected)) if is_whole and judged else None
    in_paper = _in_paper(run, claim, expected, number.paper, agreement) if judged and scope.is_main else None
    doubts, not_run = _controls(run, judged, by_claim)
    outcome = AS_REPLICATION.get(words, words) if is_whole and expected and not caveat else words
    if words in ("holds", "mostly holds", "mixed"):
        outcome += "".join(f", but {doubt.clause}" for doubt in doubts if run.claim(doubt.control).in_answer)
    evidence = _evidence(run, cases, counts, number, are_main, bool(missing)) if judged else _why_not(answer, cases)
    where = _where_it_fails(judged) if answer is Answer.PARTLY else None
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


def _expected(run: Run, claim: str, model: str) -> bool | None:
    """Tell whether the paper found the claim in this very model, or give None if it did not test it."""
    about, facts = run.claim(claim), run.model(model)
    if facts.arguments or facts.in_place:  # it is altered, as by quantizing, or may be
        return None
    name = model.removesuffix(f"@{facts.revision}")
    return True if name in (about.tested or ()) else False if about.contrary and name in about.contrary.models else None


def _agreement(words: str, expected: bool) -> str | None:
    order = list(_AGREEMENT)
    return _AGREEMENT[words if expected else order[-1 - order.index(words)]] if words in order else None


def _in_paper(run: Run, claim: str, expected: bool | None, figure: float | None, agreement: str | None) -> str | None:
    about = run.claim(claim)
    if expected is None:
        return NOT_TESTED if about.in_paper or about.tested else None
    if figure is not None:
        found = f"the paper has {figure:z.2f} for the same cases"
    else:
        found = about.contrary.in_paper if about.contrary and not expected else about.in_paper or "the paper finds this"
    on_it = " in this model" * (not expected)
    return f"{found[0].upper()}{found[1:]}{on_it}{f'; we {agreement}' * bool(agreement)}."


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
        if all(case.verdict in (Verdict.NOT_RUN, Verdict.ERROR) for case in cases):
            not_run.append(control)
        elif doubt := controls.doubt(control, run.claim(control), controls.bearing_on(holding, cases)):
            doubts.append(doubt)
    return doubts, not_run


class _KeyNumber(NamedTuple):
    """The first value that a claim checks, in the cases that want it on the same side of a threshold."""

    name: str | None
    mean: Value | None
    parts: list[Part]
    wanted: dict[Check, int]  # each threshold's number of cases, the commonest first
    paper: float | None

    @classmethod
    def of(cls, judged: Sequence[Case], with_paper: bool) -> "_KeyNumber":
        firsts = [(case, check) for case in judged if (check := _first_check(case)).name in case.values]
        if not firsts:
            return cls(None, None, [], {}, None)
        wanted = dict(Counter(check for _, check in firsts).most_common())
        commonest = next(iter(wanted))
        name, alike = commonest.name, [case for case, check in firsts if _side(check) == _side(commonest)]

        def paper(cases: Sequence[Case]) -> float | None:
            """A paper's figure is for a case's first value."""
            figures = [case.paper for case in cases if case.paper is not None and next(iter(case.values)) == name]
            return round(fmean(figures), 5) if with_paper and len(figures) == len(cases) else None

        by_part = defaultdict(list)
        for case in alike:
            by_part[case.key.dataset, case.key.role].append(case)
        parts = []
        for place, own in by_part.items():
            mean = joint_mean([case.values[name] for case in own])
            layers = sorted({case.key.layer for case in own if case.key.layer is not None})
            parts.append(Part(*place, layers, mean.value, mean.low, mean.high, paper(own)))
        stated = {check: count for check, count in wanted.items() if check != Check(check.name)}
        return cls(name, joint_mean([case.values[name] for case in alike]), parts, stated, paper(alike))


def _side(check: Check) -> tuple[str, bool, bool]:
    return check.name, check.at_least is None, check.at_most is None


def _first_check(case: Case) -> Check:
    return case.checks[0] if case.checks else Check(next(iter(case.values), ""))


def _evidence(
    run: Run, cases: Sequence[Case], counts: Mapping[str, int], number: _KeyNumber, are_main: bool, is_partial: bool
) -> str:
    about, judged = run.claim(cases[0].key.claim), [case for case in cases if case.verdict in JUDGED]
    clauses = [counted(counts)] * (len(judged) > 1 or not number.mean)
    if mean := number.mean:
        measure = about.measure if about.measure and are_main else number.name
        layers = sorted({case.key.layer or 0 for case in judged}) if about.at_any_layer else []
        at = f" at its best layer ({' or '.join(map(str, layers))})" * bool(layers)
        clauses.append(f"{'mean ' * (len(judged) > 1)}{measure} {mean.brief}{at}")
    text = ": ".join(clauses)
    for rank, (check, count) in enumerate(number.wanted.items()):
        text += f" ({check} in {count} case{'s' * (count > 1)})" if rank else f", wanted {check}"
    if is_partial or not are_main:
        text = f"{'in a partial run' if are_main else 'without any main case'}, {text}"
    return f"{text[0].upper()}{text[1:]}."


def _where_it_fails(judged: Sequence[Case]) -> str:
    failing = [case for case in standing_after_holm(judged) if case.verdict is Verdict.FAILS]
    only, most = [], []
    for part, word in _PLACES.items():
        cases, failures = (Counter(_place(case.key, part) for case in some) for some in (judged, failing))
        if len(failures) < len(cases) and None not in failures:
            only.append(f"{word}{'s' * (len(failures) > 1)} {', '.join(map(str, sorted(failures)))}")
        elif len(cases) > 1 and None not in cases:
            worst = max(sorted(cases), key=lambda name: failures[name] / cases[name])
            most.append((failures[worst] / cases[worst], f"{word} {worst}"))
    if only:
        return f"The clear failures are all in {'; '.join(only)}."
    return f"The clear failures are spread out, and most frequent in {max(most)[1]}." if most else "Its cases differ."


def _place(key: Key, part: str) -> Any:
    return ("echo" if key.is_echo else "plain") if part == "reading" else getattr(key.plain, part)


def _why_not(answer: Answer, cases: Sequence[Case]) -> str:
    reasons = Counter(case.reason or "the record gives no reason" for case in cases if case.verdict == answer)
    [(reason, count)] = reasons.most_common(1)
    return f"{'Why' if count == len(cases) else f'In {count} of {len(cases)} cases'}: {reason.rstrip('.')}."
