"""Write the published run's tables into the README and docs/findings.md, each between its two marks."""

import argparse
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import behaviour_tables
import findings_tables
from behaviour_tables import LARGE_GPT2
from findings_tables import BERT, GERMAN, GPT2, T5, main_findings, markdown
from translation_tables import Experiment

from claimbench.cli.report import only_models
from claimbench.reporting import drawing
from claimbench.reporting.report import write_report
from claimbench.results import wording
from claimbench.results.findings import Finding
from claimbench.results.record import Record, load

ROOT = Path(__file__).parents[1]
EXPERIMENT = ROOT / "report" / "translation"
# A report of over four models leaves out most figures, so each of these is from a report of a few.
FIGURES = {"accuracy-sick-pas.png": [BERT, T5], "effects.png": [BERT], "blimp.png": [LARGE_GPT2, GPT2, BERT]}
# Each row: its paper, claim and model.
_HEADLINES = [
    ("Celikkanat et al. (2020)", "separable", BERT),
    ("The same", "erased", BERT),
    ("The same", "passive-nouns-blur", BERT),
    ("Warstadt et al. (2020)", "grammatical", LARGE_GPT2),
    ("Wang et al. (2022)", "few-heads", GPT2),
]
_BESIDE_THE_PAPER = {"agree": ", as in the paper", "disagree": ", unlike the paper"}


def answer(found: Finding) -> str:
    said = f"**{found.headline}**"
    if found.agreement and found.headline == found.words:
        said += _BESIDE_THE_PAPER.get(found.agreement, f", so we {found.agreement}")
    if found.strong_doubts:
        said += f". But {'; '.join(map(wording.doubt_counted, found.strong_doubts))}"
    return said


def table(record: Record, study: str, model: str) -> str:
    """Tabulate a study's claims on one model. Its controls show only as doubts."""
    rows = []
    for found in main_findings(record, study, model):
        if not (about := record.run.claim(found.claim)).qualifies:
            rows.append([about.statement, about.measure, found.mean.brief if found.mean else "", answer(found)])
    return markdown(["Claim", "Measure", "Value", "Answer"], rows)


def headlines(record: Record) -> str:
    rows = []
    for study, claim, model in _HEADLINES:
        found = record.finding(claim, model)
        assert found is not None
        rows.append([study, record.run.claim(claim).statement, model.rpartition("/")[2], answer(found)])
    return markdown(["Paper", "One of its claims", "Model", "Answer"], rows)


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
