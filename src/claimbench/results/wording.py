"""An answer in sentences. They are made here from its data, and nothing reads them back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from claimbench.measures import IS_SAMPLE, JUDGED, Case, Key, Verdict, worst
from claimbench.reasons import arguments_of
from claimbench.results.answer import Doubt, standing_after_holm
from claimbench.results.joint import KeyNumber
from claimbench.results.main_cases import Lack
from claimbench.results.run import ClaimInfo
from claimbench.support.sequences import joined, plural

NOT_TESTED = "The paper did not test this model."
AS_REPLICATION = {
    "holds": "replicates",
    "mostly holds": "mostly replicates",
    "mostly fails": "mostly does not replicate",
    "fails": "does not replicate",
}
_VERBS = {
    "holds": ("holds", "hold"),
    "fails": ("fails", "fail"),
    "inconclusive": ("is inconclusive", "are inconclusive"),
}
_PLACES = {"layer": "layer", "role": "role", "dataset": "data set", "variant": "variant", "reading": "reading"}


def layer_ranges(layers: Sequence[int]) -> str:
    """Word layers as in "layers 0 and 2 to 6"."""
    runs = [
        [layer for _, layer in run] for _, run in groupby(enumerate(sorted(layers)), lambda each: each[1] - each[0])
    ]
    parts = [part for run in runs for part in ([f"{run[0]} to {run[-1]}"] if run[2:] else run)]
    return f"{plural(len(layers), 'layer')} {joined(parts)}"


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def counted(counts: Mapping[str, int]) -> str:
    """Say how many judged cases have each verdict, such as "3 of 5 cases hold, 1 fails and 1 is inconclusive"."""
    total = sum(counts.get(verdict, 0) for verdict in JUDGED)
    (first, verb), *others = [
        (counts[name], forms[counts[name] > 1]) for name, forms in _VERBS.items() if name in counts
    ]
    if not others:
        return f"{({1: 'its one case', 2: 'both cases'}).get(total, f'all {total} cases')} {verb}"
    return joined([f"{first} of {total} cases {verb}", *(f"{count} {words}" for count, words in others)])


def doubt_clause(doubt: Doubt) -> str:
    """Give the doubt in a few words, to follow "but"."""
    return doubt.otherwise if doubt.fails else f"perhaps {doubt.otherwise}"


def doubt_counted(doubt: Doubt) -> str:
    where = f" in {doubt.fails or doubt.inconclusive} of {doubt.cases} cases" if doubt.cases > 1 else ""
    return doubt_clause(doubt) + where


def doubt_sentence(doubt: Doubt) -> str:
    unclear = f" (perhaps in {doubt.inconclusive} more)" if doubt.fails and doubt.inconclusive else ""
    return (
        f"But {doubt_counted(doubt)}{unclear}, by the control {doubt.control}{f': {doubt.says}' if doubt.says else ''}."
    )


def controls_not_run(controls: Sequence[str]) -> str:
    return f"The {plural(len(controls), 'control')} {joined(controls)} {'were' if controls[1:] else 'was'} not run."


def lacks(lack: Lack) -> str:
    datasets, layers, others, was_planned = lack
    parts = [f"the {plural(len(datasets), 'data set')} {joined(datasets)}"] if datasets else []
    parts += [f"{plural(len(layers), 'layer')} {joined(layers)}"] if layers else []
    parts += [f"{others} {'other ' if parts else ''}{plural(others, 'main case')}"] if others else []
    return f"It lacks {', and '.join(parts)}{', which could not be measured' if was_planned else ''}."


def doubt_of(case: Case) -> str | None:
    """Say why the case is inconclusive although its intervals would decide it, if that is so."""
    verdicts = [check.verdict(case.values[check.name]) for check in case.checks if check.name in case.values]
    if case.verdict is not Verdict.INCONCLUSIVE or worst(verdicts or [case.verdict]) is case.verdict:
        return None
    missed = arguments_of(case.reason, "missed")
    return missed["doubt"] if missed else case.reason


def evidence(
    about: ClaimInfo, cases: Sequence[Case], counts: Mapping[str, int], number: KeyNumber, is_main: bool
) -> str:
    """Give the counts and the mean of the cases that have an answer, with what the claim wants."""
    clauses = [counted(counts)] if Verdict.MEASURED not in counts and (len(cases) > 1 or not number.mean) else []
    if mean := number.mean:
        measure = about.measure if about.measure and is_main else number.name
        layers = sorted({case.key.layer or 0 for case in cases}) if about.at_any_layer else []
        at = f" at its best layer ({' or '.join(map(str, layers))})" if layers else ""
        clauses.append(f"{'mean ' if len(cases) > 1 else ''}{measure} {mean.shown(2, number.wanted)}{at}")
    text = ": ".join(clauses)
    for rank, (check, count) in enumerate(number.wanted.items()):
        text += f" ({check} in {count} {plural(count, 'case')})" if rank else f", wanted {check}"
    if Verdict.MEASURED in counts and number.name in about.watch:
        text += f", where {about.watch[number.name]} is better"
    for check in cases[0].checks[1:] if len(cases) == 1 else ():
        text += f"; {check.name} {cases[0].values[check.name].shown(2, [check])}, wanted {check}"
    sentences = [text if is_main else f"without any main case, {text}"]
    if held := list(filter(None, map(doubt_of, cases))):
        count_of = f"{len(held)} {'are' if held[1:] else 'is'}" if len(cases) > 1 else "it is"
        sentences.append(f"{count_of} inconclusive for another reason{', in the first' if held[1:] else ''}: {held[0]}")
    return " ".join(map(_sentence, sentences))


def where_it_fails(judged: Sequence[Case]) -> str:
    def place(key: Key, part: str) -> Any:
        return ("echo" if key.is_echo else "plain") if part == "reading" else getattr(key.plain, part)

    failing, only = [case for case in standing_after_holm(judged) if case.verdict is Verdict.FAILS], []
    for part, word in _PLACES.items():
        every, failures = ({place(case.key, part) for case in some} for some in (judged, failing))
        if len(failures) < len(every) and None not in failures:
            only.append(f"{plural(len(failures), word)} {', '.join(map(str, sorted(failures)))}")
    return f"The clear failures are all in {'; '.join(only)}." if only else "The clear failures are spread out."


def why_not(cases: Sequence[Case], verdict: str) -> str:
    reasons = Counter(case.reason or "the record gives no reason" for case in cases if case.verdict == verdict)
    [(reason, count)] = reasons.most_common(1)
    return f"{'Why' if count == len(cases) else f'In {count} of {len(cases)} cases'}: {reason.rstrip('.')}."


def in_paper(about: ClaimInfo, expected: bool | None, figure: float | None, agreement: str | None) -> str | None:
    if expected is None:
        return NOT_TESTED if about.in_paper or about.tested else None
    if figure is not None:
        found = f"the paper has {figure:z.2f} for the same cases"
    else:
        found = about.contrary.in_paper if about.contrary and not expected else about.in_paper or "the paper finds this"
    return _sentence(f"{found}{'' if expected else ' in this model'}{f'; we {agreement}' if agreement else ''}")


def figures_clause(published: Sequence[Case], misses: Sequence[Case]) -> str:
    if len(published) > 1:
        return f"the paper's figures {'do not replicate' if misses else 'replicate'}"
    return f"the paper's figure {'does not replicate' if misses else 'replicates'}"


def figures_sentence(published: Sequence[Case], misses: Sequence[Case], within: float) -> str:
    allowance = " and the sample's error" if any(case.details.get(IS_SAMPLE) for case in published) else ""
    missed = [
        f"{each.key.variant or each.key.dataset} ({each.first.value:z.2f} against {each.paper:z.2f})" for each in misses
    ]
    count = f"{len(published) - len(misses)} of the paper's {len(published)} {plural(len(published), 'figure')}"
    return f"Ours match {count} within {within:g}{allowance}{f'; not {joined(missed)}' if misses else ''}."
