"""Write the published run's tables into the README and docs/findings.md, each between its two marks."""

import argparse
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import behaviour_tables
import findings_tables
from behaviour_tables import LARGE_GPT2
from findings_tables import BERT, GERMAN, GPT2, T5, main_findings, markdown
from translation_tables import Experiment

from claimbench.cli.report import only_models
from claimbench.measures import JUDGED
from claimbench.reporting import drawing
from claimbench.reporting.report import write_report
from claimbench.results import wording
from claimbench.results.answer import Answer
from claimbench.results.findings import Finding
from claimbench.results.record import Record, load
from claimbench.results.run import ClaimInfo

ROOT = Path(__file__).parents[1]
EXPERIMENT = ROOT / "report" / "translation"
# A report of over four models leaves out most figures, so each of these is from a report of a few.
FIGURES = {"accuracy-sick-pas.png": [BERT, T5], "effects.png": [BERT], "blimp.png": [LARGE_GPT2, GPT2, BERT]}
# Each row: its study, claim, model and scope.
_HEADLINES = [
    ("Celikkanat et al. (2020)", "separable", BERT, None),
    ("The same", "erased", BERT, None),
    ("The same", "passive-nouns-blur", BERT, None),
    ("Our own", "used", BERT, "voice"),
    ("The same", "used", BERT, "negation"),
    ("Ettinger (2020), whose figures we have second-hand", "true-negated", BERT, None),
    ("BLiMP (Warstadt et al., 2020)", "grammatical", LARGE_GPT2, None),
    ("Clausen (2023)", "fine-tuned", GERMAN, None),
]


def in_paper(found: Finding, about: ClaimInfo) -> str:
    if found.paper is not None:
        return f"{found.paper:.2f}"
    if about.contrary and found.model in about.contrary.models:
        return about.contrary.in_paper.replace("the paper ", "It ", 1)
    said = about.in_paper or "the paper finds this"
    return (
        f"{said[0].upper()}{said[1:]}".replace("The paper ", "It ")
        if found.model in (about.tested or ())
        else "Not tested"
    )


def answer(found: Finding) -> str:
    agreement = f", so we {found.agreement}" if found.agreement and found.headline == found.words else ""
    judged = sum(found.counts.get(verdict, 0) for verdict in JUDGED)
    cases = f": {wording.counted(found.counts)}" * (judged > 1 and found.answer in (Answer.UNDECIDED, Answer.PARTLY))
    doubts = "; ".join(map(wording.doubt_counted, found.strong_doubts))
    return f"**{found.headline}**{agreement}{cases}" + (f". But {doubts}" if doubts else "")


def table(record: Record, study: str, model: str) -> str:
    """Tabulate a study's claims on one model, with the paper's column only if there is a paper."""
    claims = [each for each in main_findings(record, study, model) if not record.run.claim(each.claim).qualifies]
    has_paper, rows = any(each.in_paper for each in claims), []
    for found in claims:
        about = record.run.claim(found.claim)
        others = Counter(case.checks[0] for case in found.cases if case.checks and case.checks[0] != found.wanted)
        wanted = f"{found.wanted}" + "".join(f" ({check} in {count} cases)" for check, count in others.items())
        rows.append(
            [
                about.statement + f": **{found.scope}**" * bool(found.scope),
                *[in_paper(found, about)] * has_paper,
                f"{about.measure[0].upper()}{about.measure[1:]}, {wanted}",
                found.mean.brief if found.mean else "",
                answer(found),
            ]
        )
    return markdown(
        ["Claim", *["The paper, on this model"] * has_paper, "What we ask for", "Our value", "Answer"], rows
    )


def headlines(record: Record) -> str:
    rows = []
    for study, claim, model, scope in _HEADLINES:
        found, words = record.finding(claim, model, scope), record.run.claim(claim).statement
        assert found is not None
        said = found.outcome.replace(found.headline, f"**{found.headline}**", 1)
        where = f": {scope}, edited in the verb" if scope else ""
        rows.append([study, words + where, model.rpartition("/")[2], said])
    return markdown(["Study", "One of its claims", "Model", "Answer"], rows)


def blocks(record: Record) -> dict[Path, dict[str, str]]:
    experiment = Experiment.read(EXPERIMENT)
    texts = {"traces": table(record, "traces", BERT), "tags": table(record, "tags", GERMAN)}
    texts |= {"translation scores": experiment.scores(), "translation answers": experiment.answers()}
    return {
        ROOT / "README.md": {"headlines": headlines(record)},
        ROOT / "docs" / "findings.md": texts | findings_tables.tables(record) | behaviour_tables.tables(record),
    }


def rewritten(page: str, texts: Mapping[str, str]) -> str:
    for name, text in texts.items():
        start, end = f"<!-- {name}: written by tools/published_tables.py -->\n", f"<!-- end of {name} -->\n"
        before, rest = page.split(start)
        page = before + start + text + end + rest.split(end)[1]
    return page


def draw(record: Record) -> None:
    for name, models in FIGURES.items():
        with tempfile.TemporaryDirectory() as scratch:
            write_report(only_models(record, models), Path(scratch), all_figures=True)
            shutil.copyfile(Path(scratch, "figures", name), ROOT / "docs" / "figures" / name)
    with tempfile.TemporaryDirectory() as scratch:
        drawing.draw(Experiment.read(EXPERIMENT).chart(), Path(scratch, "translation"))
        shutil.copyfile(Path(scratch, "translation.png"), ROOT / "docs" / "figures" / "translation.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", action="store_true", help="draw those of docs/figures too")
    with_figures, published = parser.parse_args().figures, load(ROOT / "report" / "results.json")
    for path, texts in blocks(published).items():
        path.write_text(rewritten(path.read_text(encoding="utf-8"), texts), encoding="utf-8")
    if with_figures:
        draw(published)
