"""Synthetic records for the report's tests, in the shapes of docs/reference/results.md."""

import itertools
import random

from claimbench.measures import Case, Check, Key, Value, Verdict, order, worst
from claimbench.results.record import Record, load, save
from claimbench.results.run import Run
from claimbench.results.upgrade import upgrade

ROLES = ("verb", "subject", "object")
CAVEAT = "Model-written and model-labelled: it cannot confirm or refute the paper."
MODEL_NOTE = "The paper did not tune this model."
CLAIMS = {
    "traces": "separable erased closer preserved transfer-dataset transfer-role erased-fresh",
    "tags": "tag-forms fine-tuned",
}


def case(claim="separable", model="bert", dataset="templ-pas", role="verb", layer=1, variant=None, **fields):
    """Keywords that are not fields of a case are its values, each with a margin of 0.02."""
    own = {name: fields.pop(name) for name in list(fields) if name in Case.__dataclass_fields__}
    values = {name: Value(value, value - 0.02, value + 0.02) for name, value in fields.items()}
    verdicts = [check.verdict(values[check.name]) for check in own.get("checks", ())]
    own.setdefault("verdict", worst(verdicts or [Verdict.HOLDS]))
    return Case(Key(claim, model, dataset, role, layer, variant), values=values, **own)


def record(*cases, **run):
    claims = {
        claim: {"study": study, "statement": f"What {claim} states.", "criterion": "In range.", "section": "4.2"}
        for study, names in CLAIMS.items()
        for claim in names.split()
    }
    claims["erased-fresh"]["qualifies"] = "erased"
    studies = {"traces": {"title": "Traces", "paper": "First paper"}, "tags": {"title": "Tags", "paper": "Second"}}
    base = {"profile": "standard", "seed": 0, "claims": claims, "studies": studies, "complete": True}
    return Record(*upgrade(Run.model_validate(base | run), tuple(sorted(cases, key=lambda case: order(case.key)))))


def traces_cases(rng, model, dataset, role, layer, source, mds):
    at = {"model": model, "dataset": dataset, "role": role, "layer": layer}

    def cloud(gap):
        return [[[round(rng.gauss(s * gap, 1), 2), round(rng.gauss(0, 1), 2)] for s in (-1, 1)] for _ in range(60)]

    def distances(*names):
        return {"distances": {name: [(d := rng.uniform(8, 15)), d * rng.uniform(0.7, 1)] for name in names}}

    def transfer(claim, variant):
        values = {"removed": rng.uniform(-0.1, 0.6), "before": 0.95, "after": rng.uniform(0.6, 0.9)}
        details = {"spread": {"before": 0.01, "after": 0.04}}
        return case(claim, **at, variant=variant, **values, details=details, checks=(Check("removed", at_most=0.5),))

    chance = (Check("accuracy", 0.4, 0.6),)
    erased = {"curve": {"rank": [0, 1, 2], "accuracy": [0.99, rng.uniform(0.5, 0.7), 0.5], "distortion": [0, 0.1, 0.2]}}
    erased |= {"mds": {"before": cloud(2), "after": cloud(0)}} if mds else {}
    fresh = rng.uniform(0.5, 0.85)
    yield case("separable", **at, accuracy=rng.uniform(0.8, 0.98), paper=0.99, checks=(Check("accuracy", 0.7),))
    yield case("erased", **at, accuracy=rng.uniform(0.48, 0.56), paper=0.5, checks=chance, details=erased)
    yield case("closer", **at, pairwise_ratio=0.8, details=distances("pairwise", "global_inter"))
    yield case("preserved", **at, same_word_ratio=0.97, details=distances("same_word", "global_intra"))
    yield case("erased-fresh", **at, accuracy=fresh, checks=chance, details={"says": f"a probe reaches {fresh:.2f}"})
    yield transfer("transfer-dataset", source)
    yield from (transfer("transfer-role", other) for other in ROLES if other != role)


def tags_cases(rng, model, dataset, items):
    at = {"model": model, "dataset": dataset, "role": None, "layer": None}
    words = [rng.randrange(4) for _ in range(items)]
    is_tag = [rng.random() < 0.5 for _ in words]
    pca = {
        "points": [[round(rng.gauss(3 * (word >> axis & 1), 1), 2) for axis in range(3)] for word in words],
        "word": [("ja", "ne", "nicht", "oder")[word] for word in words],
        "is_tag": is_tag,
        "cluster": [2 * word + rng.randrange(2) if tag else None for word, tag in zip(words, is_tag, strict=True)],
        "k": 8,
    }
    impure = {"title": "Impure clusters", "columns": ["cluster", "words"], "rows": [[3, "ja 20, ne 2"]]}
    yield case("tag-forms", **at, ami=0.7, details={"pca": pca, "tables": [impure]})
    yield case("fine-tuned", **at, score_equal=0.54, details={"note": "Trained for 2 epochs."})
    yield case("fine-tuned", **at, variant="ne", verdict=Verdict.NOT_APPLICABLE, reason="only 2 items")


def full_record(models=("bert",), datasets=("templ-pas",), roles=ROLES, layers=(1, 6), tags="stand-in", items=40):
    """Every kind of table and figure. The first two data sets have MDS; the last one and `tags` have a caveat."""
    rng = random.Random(0)
    cases = list(tags_cases(rng, models[0], tags, items))
    for model, dataset, role, layer in itertools.product(models, datasets, roles, layers):
        mds = dataset in datasets[:2] and (role == "verb" or layer == layers[-1])
        cases += traces_cases(rng, model, dataset, role, layer, datasets[datasets.index(dataset) - 1], mds)
    about = {"size": 1000, "origin": "Generated.", "alternation": "passive", "dropped": {"no verb": 17}}
    return record(
        *cases,
        datasets={
            name: about | {"caveat": CAVEAT if name in (datasets[-1], tags) else None} for name in (*datasets, tags)
        },
        models={model: {"layers": 12, "notes": {"tags": MODEL_NOTE}} for model in models},
    )


def test_the_synthetic_record_is_a_valid_results_file(tmp_path):
    save(full_record(), tmp_path / "results.json")
    assert load(tmp_path) == full_record()
    assert len({case.key for case in full_record().cases}) == len(full_record().cases)
