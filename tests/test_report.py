"""The report's files, and `claimbench report`."""

import argparse
import base64
import gzip
import html
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_report_records import CAVEAT, case, full_record, record

from claimbench.cli import report as command
from claimbench.errors import InputError
from claimbench.measures import Case, Verdict
from claimbench.reporting import drawing, lookups
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.reporting.contents import contents
from claimbench.reporting.page import page
from claimbench.reporting.report import MANIFEST, write_report
from claimbench.reporting.tables import slug
from claimbench.results.record import Record, save
from claimbench.results.storage import case_to_json

DATASET, MODEL = "<b>x</b>_&.csv", r"$\nosuch{$"
AWKWARD = full_record((MODEL,), (DATASET,), ("verb",), tags="../=1+1")
CURVE = {"rank": [0, 1], "accuracy": [1, 0.5], "distortion": [0, 0.1]}
ONE_FIGURE = record(case("erased", dataset="_mine", details={"curve": CURVE}))


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return write_report(AWKWARD, tmp_path_factory.mktemp("report"), all_figures=True).parent


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def svg_text(path):
    return [text.text for text in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


def run(*arguments):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args(map(str, arguments)))


def test_names_stay_text_on_the_page_and_in_figures(written):
    text = (written / "index.html").read_text(encoding="utf-8")
    assert "<b>" not in text
    assert html.escape(DATASET) in text
    figures = list(written.glob("figures/*.svg"))
    assert len(figures) == 6
    for figure in figures:
        labels = svg_text(figure)
        assert MODEL in labels
        assert CAVEAT in " ".join(labels)
        assert DATASET in " ".join(labels) or figure.name.startswith("pca")


def test_a_name_that_starts_with_an_underscore_is_in_the_legend(tmp_path):
    write_report(record(case("erased", role="_mine", details={"curve": CURVE})), tmp_path)
    assert "_mine" in svg_text(tmp_path / "figures/curves.svg")


def test_the_page_needs_no_other_file_and_every_link_leads_somewhere(written):
    text = (written / "index.html").read_text(encoding="utf-8")
    ids = re.findall(r' id="([^"]*)"', text)
    assert len(ids) == len(set(ids))
    links = [link for link in re.findall(r'(?:href|src)="([^"]*)"', text) if not link.startswith("data:")]
    assert len(links) > 10
    assert {link.partition("?")[0] for link in links} <= {f"#{name}" for name in ids}


def test_the_manifest_lists_exactly_what_was_written(written):
    assert {*json.loads((written / MANIFEST).read_bytes()), MANIFEST} == files(written).keys()


def test_names_that_differ_get_files_that_differ():
    names = ["a-b", "a b", "A-b", "a/b", "../a-b", "数据", "语料", "x" * 300, "x" * 301]
    assert len({slug(name) for name in names}) == len(names)
    assert all(re.fullmatch(r"[a-z0-9-]{1,70}", slug(name)) for name in names)


@pytest.mark.slow
@given(st.lists(st.tuples(st.sampled_from(AWKWARD.cases), st.sampled_from(Verdict)), unique_by=lambda c: c[0].key))
def test_any_subset_with_any_verdicts_shows_each_case_once(chosen):
    unmeasured = (Verdict.NOT_APPLICABLE, Verdict.NOT_RUN, Verdict.ERROR)
    cases = [Case(c.key, v, "why") if v in unmeasured else replace(c, verdict=v) for c, v in chosen]
    results = Record(AWKWARD.run, tuple(cases))
    report = contents(results)
    text = page(results, report, {chart.name: b"" for chart in report.charts})
    data = json.loads(gzip.decompress(base64.b64decode(re.search(r'id="case-data">(.*?)</script>', text)[1])))
    assert sorted(data["texts"][row[6]] for row in data["rows"]) == sorted(verdict for _, verdict in chosen)


def test_an_incomplete_run_says_so_at_the_top(tmp_path):
    text = write_report(record(case(), complete=False), tmp_path).read_text(encoding="utf-8")
    assert text.index(lookups.INCOMPLETE) < text.index('<table class="matrix')
    assert lookups.INCOMPLETE in (tmp_path / "report.md").read_text(encoding="utf-8").splitlines()[2]


@pytest.mark.slow
def test_the_same_record_gives_the_same_bytes_in_another_process(tmp_path):
    save(ONE_FIGURE, tmp_path / "results.json")
    run(tmp_path, f"--report-dir={tmp_path / 'here'}")
    script = """
import argparse, sys
from claimbench.cli.report import add_arguments, run
import claimbench.reporting.summary
assert "matplotlib" not in sys.modules
add_arguments(parser := argparse.ArgumentParser())
run(parser.parse_args([".", "--report-dir=there"]))
assert not {"torch", "transformers", "pytest", "matplotlib.pyplot"} & sys.modules.keys()
"""
    (tmp_path / "matplotlibrc").write_text("lines.linewidth: 9\ntext.usetex: True\n")
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=60)
    assert files(tmp_path / "here") == files(tmp_path / "there")


def test_a_figure_is_redrawn_only_if_its_input_changed_or_its_file_is_gone(tmp_path, monkeypatch):
    drawn, draw = [], drawing.draw
    monkeypatch.setattr(drawing, "draw", lambda chart, stem: (drawn.append(chart.name), draw(chart, stem)))
    write_report(ONE_FIGURE, tmp_path)
    write_report(ONE_FIGURE, tmp_path)
    assert len(drawn) == 1
    next(tmp_path.glob("figures/*.png")).unlink()
    write_report(ONE_FIGURE, tmp_path)
    assert len(drawn) == 2
    write_report(record(replace(ONE_FIGURE.cases[0], details={"curve": CURVE | {"accuracy": [1, 0.6]}})), tmp_path)
    assert len(drawn) == 3


def test_stale_outputs_go_and_the_users_files_stay(written, tmp_path):
    folder = shutil.copytree(written, tmp_path / "out")
    own = {"notes.txt": b"a", "figures/mine.png": b"b", "tables/mine.csv": b"c", "tables/distances.tex": b"edited"}
    for name, content in own.items():
        (folder / name).write_bytes(content)
    write_report(record(case()), folder)
    write_report(record(case()), tmp_path / "fresh")
    assert files(folder) == files(tmp_path / "fresh") | own


def test_a_users_page_is_not_overwritten(tmp_path):
    (tmp_path / "index.html").write_bytes(b"my site")
    with pytest.raises(InputError, match=r"index\.html .* would be overwritten"):
        write_report(record(case()), tmp_path)
    assert files(tmp_path) == {"index.html": b"my site"}


def test_an_interrupted_report_can_be_written_again(tmp_path, monkeypatch):
    def interrupt(chart, stem):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(drawing, "draw", interrupt)
        write_report(ONE_FIGURE, tmp_path)
    assert "data:image/png;base64,iVBOR" in write_report(ONE_FIGURE, tmp_path).read_text(encoding="utf-8")


def test_the_command_reads_a_minimal_record_and_writes_to_the_default_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    only = case_to_json(case(accuracy=0.998, paper=1.0))
    del only["details"], only["checks"], only["known"]
    (tmp_path / "r.json").write_text(json.dumps({"format": 1, "run": {}, "cases": [only]}))
    assert run("r.json") == 0
    assert re.search(r"holds +separable +1.00 \[0.98, 1.02\]", capsys.readouterr().out)
    assert re.search(r"0.998 \| +1.000", (tmp_path / "claimbench-out/tables/table-1.md").read_text())


def test_the_command_names_bad_input(tmp_path):
    save(record(case("erased", details={"mds": {"before": []}})), tmp_path / "bad.json")
    with pytest.raises(InputError, match=r"details in .*bad\.json.*after"):
        run(tmp_path / "bad.json", f"--report-dir={tmp_path / 'out'}")
    assert not (tmp_path / "out").exists()
    save(record(case()), tmp_path / "good.json")
    with pytest.raises(InputError, match="cannot write the report"):
        run(tmp_path / "good.json", f"--report-dir={tmp_path / 'good.json'}")


def test_a_report_of_one_model_of_many(tmp_path):
    save(full_record(tuple("abcde"), roles=("verb",), layers=(1,)), tmp_path / "results.json")
    run(tmp_path, "--model=c", f"--report-dir={tmp_path / 'c'}")
    assert {"c"} == set("abcde") & set(svg_text(tmp_path / "c" / "figures" / "curves.svg"))
    with pytest.raises(InputError, match="choose from a, b"):
        run(tmp_path, "--model=z")


@pytest.mark.parametrize(("lowest", "starts_at_zero"), [(0.2, True), (-0.2, False)])
def test_a_line_panel_starts_at_zero_unless_that_would_hide_a_value(tmp_path, monkeypatch, lowest, starts_at_zero):
    figures = []
    monkeypatch.setattr(drawing, "save", lambda figure, *_: figures.append(figure))
    panel = Panel("p", [Series("s", [1, 2], [lowest, 0.5])], "layer", "effect")
    drawing.draw(Chart("name", "kind", "title", "", [[panel]], []), tmp_path / "name")
    bottom = figures[0].axes[0].get_ylim()[0]
    assert bottom <= lowest and (bottom == 0) == starts_at_zero
