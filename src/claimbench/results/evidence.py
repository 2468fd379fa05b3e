"""An answer's evidence in sentences."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from claimbench.measures import JUDGED, Case, Key, Verdict, worst
from claimbench.results.answer import Answer, counted
from claimbench.results.correction import standing_after_holm
from claimbench.results.key_number import KeyNumber
from claimbench.results.run import Run

_PLACES = {"layer": "layer", "role": "role", "dataset": "data set", "variant": "variant", "reading": "reading"}


def remarks(case: Case) -> list[str]:
    """List the parts of a judged case's reason, without those that only repeat a value and its check."""
    return [part for part in (case.reason or "").split("; ") if ", wanted " not in part]


def evidence_of(
    run: Run, cases: Sequence[Case], counts: Mapping[str, int], number: KeyNumber, are_main: bool, is_partial: bool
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
    return f"{text[0].upper()}{text[1:]}.{_held_back(judged)}"


def _held_back(judged: Sequence[Case]) -> str:
    """Say why cases are inconclusive although their intervals would decide them."""

    def is_decided(case: Case) -> bool:
        verdicts = [check.verdict(case.values[check.name]) for check in case.checks if check.name in case.values]
        return bool(verdicts) and worst(verdicts) is not Verdict.INCONCLUSIVE

    held = [case for case in judged if case.verdict is Verdict.INCONCLUSIVE and is_decided(case)]
    # The measurement's doubt follows the values in a case's reason.
    doubts = [part for case in held[:1] for part in remarks(case)]
    count = f"{len(held)} {'are' if len(held) > 1 else 'is'}" if len(judged) > 1 else "It is"
    return f" {count} inconclusive only because {doubts[0].partition(':')[0]}." if doubts else ""


def where_it_fails(judged: Sequence[Case]) -> str:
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


def why_not(answer: Answer, cases: Sequence[Case]) -> str:
    reasons = Counter(case.reason or "the record gives no reason" for case in cases if case.verdict == answer)
    [(reason, count)] = reasons.most_common(1)
    return f"{'Why' if count == len(cases) else f'In {count} of {len(cases)} cases'}: {reason.rstrip('.')}."
