"""Look-ups in a record that the generic tables and the studies' views share."""

import functools
import json
from collections import defaultdict
from collections.abc import Iterable
from itertools import product

from claimbench.corpora.languages import UNKNOWN
from claimbench.measures import JUDGED, Case, Verdict
from claimbench.reporting.views import Views, installed_views
from claimbench.results.record import Record
from claimbench.results.run import OWN_EXPECTATION
from claimbench.support.sequences import grouped, listed, natural, plural

INCOMPLETE = "This run is incomplete: it was interrupted or is still going, so cases are missing."


@functools.cache
def role_order(role: str | None) -> tuple[int, str]:
    """Give a key that sorts roles as the studies list them, and then by name."""
    listed = [each for views in installed_views().values() for each in views.roles]
    return listed.index(role) if role in listed else len(listed), role or ""


def _reading_order(case: Case) -> tuple[object, ...]:
    key = case.key
    return key.model, key.dataset, role_order(key.role), key.variant or "", -1 if key.layer is None else key.layer


def cases_of(record: Record, *claims: str) -> list[Case]:
    return sorted((case for case in record.cases if case.key.claim in claims), key=_reading_order)


def measured(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if case.values or case.verdict in JUDGED]


def cases_with(record: Record, detail: str, *claims: str) -> list[Case]:
    return [case for case in cases_of(record, *claims) if case.details.get(detail)]


def claims_by_study(record: Record) -> dict[str, list[str]]:
    """The claims that have cases, in the run's order, each followed by its controls."""
    present = {case.key.claim for case in record.cases}
    claims = [claim for claim in dict.fromkeys([*record.run.claims, *sorted(present)]) if claim in present]

    def place(claim: str) -> tuple[int, bool]:
        qualified = record.run.claim(claim).qualifies
        return (claims.index(qualified), True) if qualified in present else (claims.index(claim), False)

    studies: dict[str, list[str]] = {study: [] for study in record.run.studies}
    for claim in sorted(claims, key=place):
        studies.setdefault(record.run.claim(claim).study, []).append(claim)
    return {study: members for study, members in studies.items() if members}


def caveats(record: Record, cases: Iterable[Case]) -> dict[str, list[str]]:
    """Caveat to the data sets that carry it."""
    carried = {(name, info.caveat) for case in cases for name, info in record.datasets_of(case).items() if info.caveat}
    found = defaultdict(list)
    for dataset, caveat in sorted(carried):
        found[caveat].append(dataset)
    return dict(found)


def model_notes(record: Record, cases: Iterable[Case], with_paper: bool) -> list[str]:
    """Give what was said of each model. Only `with_paper` does that include how it stands to a study's paper."""
    used = {(model, record.study_of(case.key)) for case in cases for model in record.rests_on(case).models}
    found = defaultdict(list)
    for model, study in sorted(used):
        for note in filter(None, map(record.run.model(model).notes.get, ("", study) if with_paper else ("",))):
            found[note].append(model)
        if arguments := record.run.model(model).arguments:
            given = ", ".join(f"{key}={json.dumps(value)}" for key, value in arguments.items())
            found[f"Loaded with {given}."].append(model)
    return [f"{', '.join(dict.fromkeys(models))}: {note}" for note, models in found.items()]


def own_rule_notes(record: Record, cases: list[Case]) -> list[str]:
    claims = sorted({case.key.claim for case in cases})
    notes = [
        f"The {what} is the user's own, not claimbench's, for: {', '.join(own)}."
        for what in ("threshold", "tolerance")
        if (own := [claim for claim in claims if what in record.run.claim(claim).own])
    ]
    excuses = {OWN_EXPECTATION + each["reason"] for each in record.run.own_rules.get("known", ())}
    expected = [case for case in cases if case.verdict is Verdict.FAILS and case.known in excuses]
    return [*notes, f"Failures that the user's profile lists as expected: {len(expected)}."] if expected else notes


def warning(record: Record) -> list[str]:
    """What must be said first, if anything."""
    replaced = [
        f"The data set {wanted} could not be downloaded, so this run used its stand-in, {used}. "
        f"--dataset={wanted} tells how to get it."
        for study in record.run.studies.values()
        for wanted, used in study.stand_ins.items()
    ]
    return [*([] if record.run.complete else [INCOMPLETE]), *replaced]


_LANGUAGE_FROM = {
    "option": "The language is {}, because --language says so.",
    "tokenizer": "No card names the language, so {} was assumed from the vocabulary. --language sets another.",
    UNKNOWN: "No single language is known, so no study was left out for its language. --language sets one.",
}


def assumed_languages(record: Record) -> list[str]:
    found = defaultdict(list)
    for name, model in record.run.models.items():
        if sentence := _LANGUAGE_FROM.get(model.language_from or ""):
            found[sentence.format(", ".join(model.language or ()))].append(name)
    lines = [f"{listed(models, 3)}: {sentence}" for sentence, models in found.items()]
    if unstated := [name for name, data in record.run.datasets.items() if data.language == UNKNOWN]:
        lines.append(
            f"{', '.join(unstated)}: The data was assumed to be in the models' language. --data-language names its own."
        )
    return lines


def notes(record: Record, cases: list[Case], with_paper: bool = True) -> list[str]:
    """What must be said wherever these cases are shown."""
    return [
        *([] if record.run.complete else [INCOMPLETE]),
        *(f"{', '.join(datasets)}: {caveat}" for caveat, datasets in caveats(record, cases).items()),
        *model_notes(record, cases, with_paper),
        *own_rule_notes(record, cases),
    ]


def study_title(record: Record, study: str) -> str:
    about = record.run.study(study)
    cited = installed_views().get(study, Views()).citation
    cited = about.paper if cited is None else cited
    return f"{about.title or study or 'Claims'}{f' ({cited})' if cited else ''}"


def left_out(record: Record, cases: list[Case], only_own: bool = False) -> list[str]:
    """Say what was assumed in reading the data, and which items were left out: of the user's files, or of all."""
    parts, assumed, rows = [], list[str](), defaultdict(set)
    for dataset, own in sorted(grouped(cases, lambda case: case.key.dataset).items()):
        if only_own and record.datasets_of(own[0])[dataset].own is False:
            continue
        infos = [record.datasets_of(case)[dataset] for case in own]
        assumed += dict.fromkeys(f"{dataset}: {info.note}" for info in infos if info.note)
        if count := max(sum(info.dropped.values()) for info in infos):
            parts.append(f"{count} of {dataset}")
        for model, seen in grouped(own, lambda case: case.key.model).items():
            if count := max(sum((case.details.get("dropped") or {}).values()) for case in seen):
                parts.append(f"up to {count} a case of {dataset} for {model}")
            openings = {
                "left_out": f"Left out of {dataset} for {model}, because",
                "remarkable": f"Scored in {dataset} for {model}",
            }
            for case, detail in product(seen, openings):
                for reason, named in (case.details.get(detail) or {}).items():
                    rows[f"{openings[detail]} {reason}"].update(named)
    sentences = [*assumed, *([f"Items left out: {', '.join(parts)}."] if parts else [])]
    for what, named in sorted(rows.items()):
        kind = plural(len(named), "line" if all(isinstance(row, int) for row in named) else "lemma")
        sentences.append(f"{what}: {kind} {listed(sorted(map(str, named), key=natural), 12)}.")
    return sentences
