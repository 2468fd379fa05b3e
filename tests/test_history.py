import argparse
from dataclasses import replace

import pytest
from records import case, record

from claimbench.cli import history as command
from claimbench.cli import main
from claimbench.errors import InputError
from claimbench.measures import Verdict
from claimbench.reporting.history import table
from claimbench.results.output import check_kept_name, keep, read_runs
from claimbench.results.record import load, save
from claimbench.results.trends import follow


@pytest.mark.parametrize("name", ["v1.2", None])
def test_a_kept_run_is_never_overwritten(tmp_path, name):
    runs = [record(case(accuracy)) for accuracy in (0.9, 0.8, 0.7)]
    paths = [keep(run, name, tmp_path / "history") for run in runs]
    assert [load(path) for path in paths] == runs
    assert not name or [path.name for path in paths] == ["v1.2.json", "v1.2-2.json", "v1.2-3.json"]


@pytest.mark.parametrize("name", ["../up", "a/b", "a\\b", ".hidden", "line\n", "x" * 51])
def test_bad_names(name):
    with pytest.raises(InputError, match="--save"):
        check_kept_name(name)


def shown(runs, *columns):
    """The chosen columns of the table, and its notes."""
    made = table(follow(runs))
    rows = [[row[made.columns.index(column)] for column in columns] for row in made.rows]
    return [[round(cell, 6) if isinstance(cell, float) else cell for cell in row] for row in rows], " ".join(made.notes)


def test_kept_runs_go_by_starting_time_and_named_ones_as_given(tmp_path):
    for name, started in [("a", "2026-03"), ("b", "2026-01"), ("c", "2026-02")]:
        keep(record(case(0.9), started=started), name, tmp_path)
    assert list(read_runs([tmp_path])) == ["b", "c", "a"]
    assert list(read_runs([tmp_path / "a.json", tmp_path / "b.json"])) == ["a", "b"]
    for folder in ("x/out", "y/out"):
        save(record(case(0.9)), tmp_path / folder / "results.json")
    assert len(read_runs([tmp_path / "x/out", tmp_path / "y/out"])) == 2


def test_checkpoints_are_in_natural_order():
    scores = {"step-1000": 0.9, "step-90": 0.6, "step-500": 0.8}
    cases = [case(x + layer / 100, model=name, layer=layer) for name, x in scores.items() for layer in (0, 2)]
    rows, notes = shown({"one": record(*cases)}, "checkpoint", "mean", "verdicts")
    assert rows == [["step-90", 0.61, "fails 2"], ["step-500", 0.81, "holds 2"], ["step-1000", 0.91, "holds 2"]]
    assert not notes


def test_only_shared_cases_are_averaged():
    runs = {
        "all": record(case(0.9), case(0.5, layer=2)),
        "broken": record(case(Verdict.ERROR)),
        "renamed": record(case(0.8, model="n"), case(Verdict.NOT_APPLICABLE, model="german")),
    }
    rows, notes = shown(runs, "model", "mean", "cases", "verdicts")
    assert rows == [["m", 0.9, "1 of 2", "holds 1, fails 1"], ["m", None, "0", "error 1"], ["n", 0.8, "1", "holds 1"]]
    assert "only the N cases" in notes


@pytest.mark.parametrize(
    ("run", "note"),
    [
        ({"protocol": {"traces": {"splits": 3}}}, "splits is 20, then 3"),
        ({"datasets": {"d": {"digest": "x"}}}, "set d"),
    ],
)
def test_other_data_or_protocol_breaks_the_line(run, note):
    rows, notes = shown({"a": record(case(0.9)), "b": record(case(0.8)), "c": record(case(0.8), **run)}, "cases")
    assert rows == [["1 (set 1)"], ["1 (set 1)"], ["1 (set 2)"]]
    assert note in notes
    assert "do not compare" in notes


def test_several_models_get_a_line_each():
    runs = {name: record(case(x, model="p"), case(0.75, model="q")) for name, x in [("a", 0.9), ("b", 0.8)]}
    assert shown(runs, "model", "run", "mean")[0] == [
        ["p", "a", 0.9],
        ["p", "b", 0.8],
        ["q", "a", 0.75],
        ["q", "b", 0.75],
    ]


def test_command(tmp_path, capsys):
    command.add_arguments(parser := argparse.ArgumentParser())

    def history(*options):
        return command.run(parser.parse_args([f"--report-dir={tmp_path}", *options]))

    with pytest.raises(InputError, match="--save"):
        history()
    for name in ("v1", "v2"):
        keep(record(case(0.9, model="=<b>$x$"), case(0.9), case(0.9, claim="erased")), name, tmp_path / "history")
    with pytest.raises(InputError, match="choose from erased, separable"):
        history("--claim=erase")
    assert history("--claim=separable") == 0
    assert "erased" not in capsys.readouterr().out
    assert "=&lt;b&gt;$x$" in (tmp_path / "history.svg").read_text()
    assert "'=<b>$x$" in (tmp_path / "history.csv").read_text()
    assert "<b>" not in (tmp_path / "history.md").read_text()


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        (["v2/checkpoint-90", "v2/checkpoint-1000"], [90, 1000]),
        (["v1/checkpoint-90", "v2/checkpoint-1000"], None),
        (["first", "step-2"], None),
        (["a-1", "b-1"], None),
        (["v1", "v2"], None),
        (["release-1.2", "release-1.3"], None),
        (["v1.2/step-5", "v1.2/step-10"], [5, 10]),
    ],
)
def test_steps_are_numbers_where_the_names_differ_in_only_one(names, numbers):
    assert follow({"one": record(*(case(0.9, model=name) for name in names))}).numbers == numbers


@pytest.mark.slow
def test_a_change_in_the_fourth_digit_does_not_fill_the_plot(tmp_path, monkeypatch):
    from matplotlib.figure import Figure

    cases = [replace(case(0.9 + step / 10_000, model=f"step-{step}"), checks=()) for step in (1, 2)]
    save(record(*cases), tmp_path / "results.json")
    figures, savefig = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: figures.append(self) or savefig(self, *a, **k))
    assert main(["history", str(tmp_path)]) == 0
    assert figures[-1].axes[0].get_ylim() == pytest.approx((0.855, 0.945), abs=0.001)


@pytest.mark.slow
def test_a_claim_is_plotted_by_step_layer_and_data_set_beside_its_input(tmp_path, monkeypatch):
    from matplotlib.figure import Figure

    places = [(step, dataset, layer) for step in (10, 1000) for dataset in "de" for layer in (1, 6)]
    cases = [
        case(0.8 + layer / 100, model=f"step-{step}", dataset=dataset, layer=layer) for step, dataset, layer in places
    ]
    save(record(*cases), tmp_path / "sweep" / "results.json")
    monkeypatch.chdir(tmp_path)
    figures, savefig = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda self, *a, **k: figures.append(self) or savefig(self, *a, **k))
    assert main(["history", "sweep"]) == 0
    assert (tmp_path / "sweep" / "history-separable.png").exists() and not (tmp_path / "claimbench-out").exists()
    assert [axes.get_title() for axes in figures[-1].axes] == ["d", "e"]
    lines = [(list(line.get_xdata()), line.get_ydata()[0]) for line in figures[-1].axes[0].lines]
    assert lines == [([10, 1000], pytest.approx(0.81)), ([10, 1000], pytest.approx(0.86)), ([0, 1], 0.7)]
    (tmp_path / "claimbench-out").mkdir()
    assert main(["history", "sweep"]) == 0 and (tmp_path / "claimbench-out" / "history.md").exists()
