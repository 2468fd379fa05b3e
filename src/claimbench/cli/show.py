"""Explain a claim, a data set, a profile or a term."""

import argparse
from difflib import get_close_matches

from claimbench.core import profiles, registry
from claimbench.core.claim import Claim
from claimbench.core.registry import Catalog
from claimbench.errors import InputError
from claimbench.packages import is_on_request
from claimbench.reporting.summary import wrapped
from claimbench.reporting.views import COMMON_TERMS, Views, installed_views
from claimbench.results.main_cases import main_datasets


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="as `claimbench list` prints it, or a term such as INLP")


def run(args: argparse.Namespace) -> int:
    catalog, name = registry.load(), args.name
    terms = _terms(catalog)
    if name in catalog.claims:
        lines = _claim(catalog, catalog.claims[name])
    elif name in profiles.NAMES:
        lines = _profile(catalog, name)
    elif name.casefold() in terms:
        lines = terms[name.casefold()]
    else:
        near = get_close_matches(name.casefold(), [*catalog.claims, *profiles.NAMES, *terms])
        hint = f"did you mean {' or '.join(near)}?" if near else "`claimbench list` names them"
        raise InputError(f"{name!r} is no claim, data set, profile or term: {hint}")
    print("\n".join(part for line in lines for part in wrapped(line)))
    return 0


def _views(study: str) -> Views:
    return installed_views().get(study, Views())


def _examples(study: str, dataset: str) -> list[str]:
    return [f"Example from {dataset}: {text}" for text in _views(study).examples(dataset)]


def _terms(catalog: Catalog) -> dict[str, list[str]]:
    """Give each term's explanation. An entry such as "It-0, It-2" is found under each of its names."""
    found = {term: [f"{term}: {meaning}"] for term, meaning in COMMON_TERMS.items()}
    for study, spec in catalog.studies.items():
        found[study] = [f"{study}: {spec.title}, by {spec.paper}.", f"Claims: {', '.join(spec.claims)}."]
        meanings = dict.fromkeys(spec.datasets, f"A data set of the study {study}.") | dict(_views(study).terms)
        for term, meaning in meanings.items():
            lines = [f"{term}: {meaning}", *_examples(study, term)]
            found |= dict.fromkeys(term.casefold().split(", "), lines)
    return found


def _claim(catalog: Catalog, claim: Claim) -> list[str]:
    spec = catalog.studies[claim.study]
    controls = catalog.controls_of(claim.id)
    main = main_datasets(claim.about())
    source = f"a control of {claim.qualifies}, in no paper" if claim.qualifies else spec.paper
    own = spec.package and spec.package.own_data
    needs = f" {own.flag}=FILE" if own and not spec.datasets else ""
    lines = [
        f"{claim.id}: {claim.statement}.",
        f"Source: {source}{f', section {claim.section}' if claim.section else ''}.",
        f"It holds when: {claim.criterion}." if claim.checks else f"Threshold: {claim.criterion}.",
        f"For the gate, it {'measures quality' if claim.kind == 'quality' else 'only describes the model'}.",
        claim.in_paper and f"For comparison, {claim.in_paper}.",
        bool(claim.tested) and f"It can replicate on: {', '.join(claim.tested)}. On other models it is an extension.",
        claim.contrary and f"In {', '.join(claim.contrary.models)}, {claim.contrary.in_paper}.",
        *(f"Its answer{f' for {name}' if name else ''} rests on: {', '.join(own)}." for name, own in main.items()),
        *(f"Control {each.id}: {each.statement}." for each in controls),
        *[text for dataset in spec.datasets for text in _examples(claim.study, dataset)][:2],
        f"Run it: claimbench run --claim={claim.id} --model=NAME{needs}",
    ]
    return [line for line in lines if isinstance(line, str) and line]


def _profile(catalog: Catalog, name: str) -> list[str]:
    lines = []
    for study, settings in profiles.load(name, catalog, {}, named=catalog.studies).studies.items():
        grid = {"models": settings.models, "data sets": settings.datasets, "layers": settings.layers}
        grid["only with --claim"] = settings.skip
        lines += [f"{study} runs only on request."] if is_on_request(study) else []
        lines += [f"{study}, {part}: {', '.join(map(str, listed))}" for part, listed in grid.items() if listed]
        lines.append(
            f"{study}, protocol: {', '.join(f'{key}={value}' for key, value in settings.plain_protocol.items())}"
        )
    return lines
