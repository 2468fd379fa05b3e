"""Write the page, report.md, tables/ and figures/ into a folder that may hold the user's files too."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from claimbench.errors import InputError, trying_to
from claimbench.files import digest, file_digest
from claimbench.reporting import comparison, lookups, tables, worst_items
from claimbench.reporting.charts import Chart
from claimbench.reporting.comparison import FILES as COMPARISON_FILES
from claimbench.reporting.contents import Contents, contents
from claimbench.reporting.tables import slug
from claimbench.reporting.views import installed_views
from claimbench.reporting.worst_items import FILE as FAILURES_FILE
from claimbench.results.compare import Comparison
from claimbench.results.record import Record
from claimbench.results.storage import SENTENCES, sentences_file
from claimbench.support.manifest import Manifest, OutputFiles

MANIFEST = "report.manifest"
TABLE_SUFFIXES, FIGURE_SUFFIXES = ("md", "tex", "csv"), ("png", "svg")
_GENERIC_TABLES = (
    "verdicts",
    "verdicts-*",
    "claim-*",
    "details-*",
    "worst-items",
    "dropped",
    "datasets",
    "models",
    "settings",
)
_OURS = (
    r"index\.html|report\.md|failures\.csv|sentences\.json|comparison\.(md|json)|(tables|figures)/[a-z0-9-]+\.[a-z]+"
)
_TABLE_FORMS = dict(zip(TABLE_SUFFIXES, (tables.markdown, tables.latex, tables.csv), strict=True))


def manifest_of(root: Path) -> Manifest:
    return Manifest(root / MANIFEST, _OURS)


class Folder(OutputFiles):
    def __init__(self, root: Path, names: Iterable[str]) -> None:
        super().__init__(manifest_of(root), names)


def check_folder(root: Path, whole: bool, comparison: bool) -> None:
    """Refuse, before a run, any file of the user's under a name that its report may need."""
    patterns = list(COMPARISON_FILES) if comparison else []
    if whole:
        stems = [f"tables/{name}" for name in _GENERIC_TABLES]
        stems += [stem for views in installed_views().values() for stem in views.files]
        forms = {"tables": TABLE_SUFFIXES, "figures": FIGURE_SUFFIXES}
        patterns += ["index.html", "report.md", FAILURES_FILE, SENTENCES]
        patterns += [f"{stem}.{suffix}" for stem in stems for suffix in forms.get(stem.partition("/")[0], ())]
        for folder in forms:
            if (root / folder).exists() and not (root / folder).is_dir():
                raise InputError(f"{root / folder} is a file, and the report needs a folder of that name")
    present = (path.relative_to(root).as_posix() for pattern in patterns for path in sorted(root.glob(pattern)))
    manifest_of(root).check_free(name for name in present if re.fullmatch(_OURS, name))


def _figure_files(chart: Chart) -> list[str]:
    return [f"figures/{slug(chart.name)}.{form}" for form in FIGURE_SUFFIXES]


def _draw_changed(charts: list[Chart], folder: Folder) -> None:
    code = [version("matplotlib"), file_digest(Path(__file__).with_name("drawing.py"))]
    for chart in charts:
        source = digest([code, asdict(chart)])
        if not all(folder.holds(name, source) for name in _figure_files(chart)):
            from claimbench.reporting.drawing import draw

            draw(chart, folder.root / "figures" / slug(chart.name))
        for name in _figure_files(chart):
            folder.made(name, source)


def _markdown(record: Record, report: Contents, texts: dict[str, str], changes: Comparison | None) -> str:
    def section(title: str, names: list[str]) -> list[str]:
        heading = f"## {tables.markdown_text(title)}\n"
        return [heading, *(texts[f"tables/{slug(name)}.md"] for name in names)] if names else []

    parts = ["# claimbench report\n"]
    warnings = [*lookups.warning(record), *lookups.assumed_languages(record)]
    parts += [f"**{tables.markdown_text(warning).strip()}**\n" for warning in warnings]
    if changes:
        said = tables.markdown_text(comparison.headline(changes)).strip()
        parts.append(f"**Against the baseline:** {said} [Details]({comparison.TEXT_FILE})\n")
    parts += section("Which findings hold", list(report.verdicts)) or ["No cases.\n"]
    parts += section("Which items go wrong", list(report.worst))
    parts += section(report.paper_heading, list(report.paper))
    if report.charts:
        links = (f"- [{tables.markdown_text(chart.title)}]({_figure_files(chart)[0]})\n" for chart in report.charts)
        parts += ["## Figures\n", "".join(links)]
    parts += section("Every case", [name for group in report.claims.values() for name in group])
    parts += section("How this run was made", list(report.provenance))
    return "\n".join(parts)


def write_report(
    record: Record, folder: Path, changes: Comparison | None = None, no_text: bool = False, all_figures: bool = False
) -> Path:
    """Write the report into `folder` and return its page. The same record gives the same bytes."""
    from claimbench.reporting.page import page

    record = record.without_text() if no_text else record
    try:
        report = contents(record, changes, all_figures)
    except (LookupError, TypeError, ValueError, AttributeError) as error:  # `details` are untyped, and views anyone's
        raise InputError(f"cannot make a report from the details in this record ({error!r})") from error
    texts = {
        f"tables/{slug(name)}.{suffix}": form(table)
        for name, table in report.tables.items()
        for suffix, form in _TABLE_FORMS.items()
    }
    texts |= comparison.as_files(changes, record) if changes else {}
    texts[worst_items.FILE] = worst_items.as_csv(record.failures(changes), changes is not None)
    if sentences := sentences_file(record.cases):
        texts[SENTENCES] = sentences
    texts["report.md"] = _markdown(record, report, texts, changes)
    with trying_to(f"write the report to {folder}"):
        output = Folder(folder, ["index.html", *texts, *(name for c in report.charts for name in _figure_files(c))])
        for name, text in texts.items():
            output.write(name, text)
        _draw_changed(report.charts, output)
        images = {chart.name: (folder / _figure_files(chart)[0]).read_bytes() for chart in report.charts}
        output.write("index.html", page(record, report, images, changes, no_text))
        output.close()
    return folder / "index.html"


def write_without_report(record: Record, folder: Path, changes: Comparison | None) -> bool:
    """Keep only the comparison beside a new record. Tells whether an earlier record's page had to go."""
    texts = comparison.as_files(changes, record) if changes else {}
    with trying_to(f"write to {folder}"):
        output = Folder(folder, texts)
        for name, text in texts.items():
            output.write(name, text)
        return "index.html" in output.close()
