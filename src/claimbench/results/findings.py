"""One answer for each claim and model, derived from a record's cases (docs/results.md)."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from fractions import Fraction
from statistics import median
from typing import Any, Literal

from claimbench.measures import JUDGED, Case, Check, Key, Verdict, natural
from claimbench.results.correction import standing_after_holm
from claimbench.results.run import ClaimInfo, DatasetInfo, Run

MOST = Fraction(2, 3)
_PLACES = {"layer": "layer", "role": "role", "dataset": "data set", "variant": "variant", "reading": "reading"}


class Answer(StrEnum):
    HOLDS = "holds"
    FAILS = "fails"
    PARTLY = "partly"
    UNDECIDED = "undecided"
    NOT_APPLICABLE = "not applicable"
    NOT_RUN = "not run"
    ERROR = "error"


@dataclass(frozen=True)
class Finding:
    claim: str
    model: str
    answer: Answer
    standing: Literal["replication", "extension"]
    counts: dict[str, int]  # of its main cases, by verdict
    qualified_by: list[str]  # the claim's controls whose answer is not "holds"
    says: str
    outcome: str  # the answer in words, such as "does not replicate"
    datasets: list[str]
    caveat: str | None = None
    measure: str | None = None  # the name of its key number
    value: float | None = None  # that number's median over the judged cases
    paper: float | None = None  # the median of the paper's figures for those cases
    wanted: Check | None = None  # the commonest threshold of that number
    other_thresholds: bool = False  # whether some of those cases have another
    where: str | None = None  # for the answer "partly": the sentence of `says` on where it fails
    partial_data: str | None = None  # if a data set was not run: the sentence of `says` on the data that was

    @property
    def is_judged(self) -> bool:
        return any(verdict in self.counts for verdict in JUDGED)

    def to_json(self) -> dict[str, Any]:
        fields = {name: each for name, each in asdict(self).items() if each or name != "partial_data"}
        return fields | {"answer": self.answer.value}


def caveat_of(data: Mapping[str, DatasetInfo]) -> str | None:
    return " ".join(sorted({info.caveat for info in data.values() if info.caveat})) or None


def findings(run: Run, cases: Sequence[tuple[Case, Mapping[str, DatasetInfo]]]) -> tuple[Finding, ...]:
    """Derive the findings from cases, each with the data that it rests on. Data with a caveat gets its own."""
    groups, on_users_data = defaultdict(list), set()
    for case, data in cases:
        groups[place := (case.key.claim, case.key.model, caveat_of(data))].append(case)
        if any(info.own for info in data.values()):
            on_users_data.add(place)
    found = {place: _finding(run, own, place[2], place in on_users_data) for place, own in groups.items()}

    def doubts(claim: str, model: str, caveat: str | None) -> list[str]:
        controls = [name for name, about in run.claims.items() if claim in (about.qualifies, *about.also_qualifies)]
        answers = {name: found[name, model, caveat].answer for name in controls if (name, model, caveat) in found}
        return [name for name, answer in answers.items() if answer is not Answer.HOLDS]

    claims = list(dict.fromkeys([*run.claims, *sorted(claim for claim, _, _ in found)]))
    ordered = sorted(found, key=lambda place: (claims.index(place[0]), natural(place[1]), place[2] or ""))
    return tuple(replace(found[place], qualified_by=doubts(*place)) for place in ordered)


def _finding(run: Run, cases: Sequence[Case], caveat: str | None, on_users_data: bool) -> Finding:
    claim, model = cases[0].key.claim, cases[0].key.model
    about = run.claim(claim)
    counted, are_main = counted_cases(about, cases)
    judged = [case for case in counted if case.verdict in JUDGED]
    answer = answer_of(counted)
    was_tested = model.removesuffix(f"@{run.model(model).revision}") in (about.tested or ())
    is_altered = bool(run.model(model).arguments or run.model(model).in_place)  # as by quantizing, or by any edit
    is_replication = was_tested and not (on_users_data or is_altered or "threshold" in about.own)
    outcome = _OUTCOMES[answer][is_replication and not caveat]
    absent = {case.key.dataset for case in counted if judged and case.verdict is Verdict.NOT_RUN}
    absent -= {case.key.dataset for case in judged}
    datasets = sorted({case.key.dataset for case in counted} - absent)
    partial_data = f"This rests on {', '.join(datasets)}, without {', '.join(sorted(absent))}." if absent else None

    sentences = [f"{about.statement or claim}: {outcome}."]
    sentences += _evidence(answer, judged) if judged else [_why_not(answer, counted)]
    if missing := judged and sum(case.verdict in (Verdict.NOT_RUN, Verdict.ERROR) for case in counted):
        sentences.append(f"Not run or in error: {missing} more.")
    sentences += filter(None, [partial_data])
    if not are_main:
        sentences.append("No main case was judged, so these are its other cases.")
    if "threshold" in about.own:
        sentences.append("The threshold is the user's own.")
    if caveat:
        sentences.append(f"This is on {', '.join(datasets)}. {caveat}")
    counts = Counter(case.verdict for case in counted)
    return Finding(
        claim,
        model,
        answer,
        "replication" if is_replication else "extension",
        {verdict.value: counts[verdict] for verdict in Verdict if counts[verdict]},
        [],
        " ".join(sentences),
        outcome,
        datasets,
        caveat,
        **_key_number(judged),
        where=_where_it_fails(judged) if answer is Answer.PARTLY else None,
        partial_data=partial_data,
    )


# In an extension, and in a replication on data without a caveat.
_OUTCOMES = {answer: (answer.value, answer.value) for answer in Answer} | {
    Answer.HOLDS: ("holds", "replicates"),
    Answer.FAILS: ("does not hold", "does not replicate"),
    Answer.PARTLY: ("holds in part", "replicates in part"),
}


def counted_cases(about: ClaimInfo, cases: Sequence[Case]) -> tuple[Sequence[Case], bool]:
    """The main cases, or the others if only they were judged; never a whole together with its parts."""
    main, others = list[Case](), list[Case]()
    for case in cases:
        parts = {name: "" if part is None else part for name, part in case.key.plain._asdict().items()}
        (main if about.main.items() <= parts.items() else others).append(case)
    only_others = not any(case.verdict in JUDGED for case in main) and any(case.verdict in JUDGED for case in others)
    return (others, False) if only_others else (main or others, True)


def answer_of(cases: Sequence[Case]) -> Answer:
    """Give one answer for the cases of a claim. The first line that fits decides."""
    verdicts = Counter(case.verdict for case in cases)
    judged = [case for case in cases if case.verdict in JUDGED]
    if not judged:
        return next(Answer(each) for each in (Verdict.ERROR, Verdict.NOT_RUN, Verdict.NOT_APPLICABLE) if verdicts[each])
    firm = {case.verdict for case in standing_after_holm(judged)}
    if verdicts[Verdict.HOLDS] >= MOST * len(judged) and Verdict.FAILS not in firm:
        return Answer.HOLDS
    if verdicts[Verdict.FAILS] >= MOST * len(judged) and Verdict.HOLDS not in firm:
        return Answer.FAILS
    return Answer.PARTLY if firm == {Verdict.HOLDS, Verdict.FAILS} else Answer.UNDECIDED


def _key_number(judged: Sequence[Case]) -> dict[str, Any]:
    """The first value that the claim checks, in the cases that want it on the same side of a threshold.

    A paper's figure is for a case's first value.
    """
    firsts = [(case, check) for case in judged if (check := _first_check(case)).name in case.values]
    if not firsts:
        return {}
    [(wanted, _)] = Counter(check for _, check in firsts).most_common(1)
    alike = [(case, check) for case, check in firsts if _side(check) == _side(wanted)]
    papers = [case.paper for case, _ in alike if case.paper is not None and next(iter(case.values)) == wanted.name]
    return {
        "measure": wanted.name,
        "value": round(median(case.values[wanted.name].value for case, _ in alike), 5) + 0.0,
        "paper": round(median(papers), 5) if papers else None,
        "wanted": None if wanted == Check(wanted.name) else wanted,
        "other_thresholds": any(check != wanted for _, check in firsts),
    }


def _side(check: Check) -> tuple[str, bool, bool]:
    return check.name, check.at_least is None, check.at_most is None


def _first_check(case: Case) -> Check:
    return case.checks[0] if case.checks else Check(next(iter(case.values), ""))


def _evidence(answer: Answer, judged: Sequence[Case]) -> list[str]:
    if len(judged) == 1:
        case = judged[0]
        shown = [f"{check.name} is {case.values[check.name]}" for check in case.checks if check.name in case.values]
        return [f"Its {'; '.join(shown)}."] if shown else []
    holds, fails = (sum(case.verdict is verdict for case in judged) for verdict in (Verdict.HOLDS, Verdict.FAILS))
    sentences = [f"Of {len(judged)} judged cases, it holds in {holds} and fails in {fails}."]
    if answer is Answer.PARTLY:
        sentences.append(_where_it_fails(judged))
    return sentences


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
