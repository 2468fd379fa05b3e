"""What the report says, before any file is written."""

import re
from collections import Counter, defaultdict

import pytest
from test_report_records import CAVEAT, MODEL_NOTE, case, full_record, record

from claimbench.measures import Check, Verdict
from claimbench.reporting import drawing, lookups
from claimbench.reporting.answers import answers
from claimbench.reporting.contents import contents
from claimbench.reporting.page import page
from claimbench.reporting.summary import summary
from claimbench.reporting.tables import csv, markdown, shown

HOLDS, INCONCLUSIVE, FAILS, _, NOT_APPLICABLE, NOT_RUN, ERROR = Verdict
STAND_IN = {"datasets": {"made-up": {"caveat": CAVEAT}}}


def text_of(table):
    return [list(table.columns), *([shown(cell) for cell in row] for row in table.rows)]


def answers_to(results, claim):
    return [each for each in answers(results) if each.finding.claim == claim]


@pytest.mark.parametrize(
    ("verdicts", "outcome", "counted"),
    [
        ([HOLDS, HOLDS], "holds", "both cases hold"),
        ([HOLDS, NOT_APPLICABLE], "holds", "its one case holds"),
        ([HOLDS] * 9 + [FAILS], "mostly holds", "9 of 10 cases hold and 1 fails"),
        ([FAILS] * 9 + [HOLDS], "mostly fails", "1 of 10 cases holds and 9 fail"),
        ([HOLDS, FAILS, INCONCLUSIVE], "mixed", "1 of 3 cases holds, 1 fails and 1 is inconclusive"),
        ([HOLDS, INCONCLUSIVE], "inconclusive", "1 of 2 cases holds and 1 is inconclusive"),
        ([FAILS] * 3, "fails", "all 3 cases fail"),
        ([HOLDS, NOT_RUN], "holds", "lacks 1 main case"),
        ([HOLDS, ERROR], "holds", "lacks 1 main case"),
        ([NOT_APPLICABLE], "not applicable", ""),
        ([NOT_RUN, NOT_APPLICABLE], "not run", ""),
    ],
)
def test_the_page_the_terminal_and_the_tables_have_one_answer_and_count_every_case(verdicts, outcome, counted):
    results = record(*(case("own", layer=i, verdict=v) for i, v in enumerate(verdicts)))
    (answer,), report = answers_to(results, "own"), contents(results)
    assert answer.finding.counts == Counter(verdicts) and outcome in text_of(report.tables["verdicts"])[1]
    shown_on_page, in_terminal = page(results, report, {}), summary(results, verbose=True)
    assert f'aria-label="{outcome}"' in shown_on_page or not answer.finding.is_judged
    assert outcome in summary(results).lower()
    assert counted in " ".join(answer.evidence).lower() and counted in " ".join(in_terminal.lower().split())


def test_data_with_a_caveat_is_counted_apart():
    results = record(case("own", dataset="made-up"), case("own", dataset="real", verdict=FAILS), **STAND_IN)
    assert [(t.finding.scope, t.finding.outcome) for t in answers_to(results, "own")] == [
        ("", "fails"),
        ("made-up", "holds"),
    ]
    assert re.search(r"fails +own.*\n +holds +own +\(made-up\)", summary(results))
    assert f"made-up: {CAVEAT}" in summary(results)


def test_a_transfer_carries_the_caveat_of_its_source():
    results = record(case("transfer-dataset", variant="made-up", removed=0.1, before=0.9, after=0.8), **STAND_IN)
    report = contents(results)
    for shown_with in (
        report.paper["transfers-between-datasets"],
        report.tables["claim-transfer-dataset"],
        *report.charts,
    ):
        assert f"made-up: {CAVEAT}" in shown_with.notes


def fresh(accuracy, **key):
    says = {"says": f"a fresh probe reaches {accuracy}"}
    return case("erased-fresh", **key, accuracy=accuracy, checks=(Check("accuracy", 0.4, 0.6),), details=says)


@pytest.mark.parametrize("accuracy", [0.83, 0.52])
def test_a_controls_sentence_never_says_that_anything_replicates(accuracy):
    claims = {"erased": {"tested": ["bert"]}, "erased-fresh": {"qualifies": "erased"}}
    results = record(case("erased"), fresh(accuracy), claims=claims)
    assert results.findings[0].headline == "replicates"
    assert (f"a fresh probe reaches {accuracy}" in results.findings[0].says) == (accuracy > 0.6)
    assert "replicat" not in results.findings[1].says


def test_a_control_stands_after_its_claim():
    results = record(case("erased"), case("closer"), fresh(0.7, layer=0), fresh(0.83, layer=6), fresh(0.5, layer=12))
    assert [each.finding.claim for each in answers(results)] == ["erased", "erased-fresh", "closer"]


def test_table_1_puts_measured_beside_published():
    results = record(
        case("separable", layer=12, accuracy=0.95, paper=0.99),
        case("erased", layer=12, accuracy=0.53, paper=0.5),
        case("separable", layer=12, role="subject", verdict=NOT_APPLICABLE),
        case("separable", layer=6, accuracy=0.98, paper=1.0),
        case("separable", layer=6, role="object", accuracy=0.7),
        case("separable", dataset="sick-neg", accuracy=0.9),
        case("separable", dataset="mine", role="adverb", accuracy=0.8),
    )
    paper = contents(results).paper
    assert list(paper) == ["table-1", "table-2", "accuracy-mine"]
    assert text_of(paper["table-1"]) == [
        ["data set", "model", "layer", "verb It-0", "verb It-0 paper", "verb It-2", "verb It-2 paper", "object It-0"],
        ["templ-pas", "bert", "6", "0.980", "1.000", "", "", "0.700"],
        ["templ-pas", "bert", "12", "0.950", "0.990", "0.530", "0.500", ""],
    ]
    assert "bert, It-0: mean absolute difference from the paper 0.030 (n = 2)." in paper["table-1"].notes


@pytest.mark.parametrize(
    ("protocol", "label", "words"),
    [
        ({"iterations": 1, "eraser": "leace"}, "It-1", "1 step of LEACE"),
        ({"iterations": "until-chance"}, "It-N", "INLP, repeated until"),
    ],
)
def test_another_eraser_is_named(protocol, label, words):
    table = contents(record(case("erased", accuracy=0.5), protocol={"traces": protocol})).paper["table-1"]
    assert table.columns[-1] == f"verb {label}"
    assert words in table.title


def test_distances_and_transfers_reach_their_tables_and_figures_unchanged():
    spread = {"spread": {"before": 0.01, "after": 0.04}}
    report = contents(
        record(
            case("closer", details={"distances": {"pairwise": [9, 6]}}),
            case("preserved", details={"distances": {"same_word": [5, 4]}}),
            case("transfer-role", role="subject", variant="verb", removed=0.25, before=0.9, after=0.8, details=spread),
        ),
        all_figures=True,
    )
    assert dict(zip(*text_of(report.paper["distances"]), strict=True)) == {
        **{"data set": "templ-pas", "model": "bert", "role": "verb", "layer": "1"},
        **{
            "pairwise before": "9.000",
            "pairwise after": "6.000",
            "same_word before": "5.000",
            "same_word after": "4.000",
        },
    }
    assert [row[-1] for row in text_of(report.paper["transfers-between-roles"])] == ["verb to subject", "0.250"]
    assert [(s.label, *s.y, *s.y_intervals) for chart in report.charts for s in chart.rows[0][0].series] == [
        ("pairwise before", 9),
        ("pairwise after", 6),
        ("same_word before", 5),
        ("same_word after", 4),
        ("no eraser", 0.9, pytest.approx((0.89, 0.91))),
        ("eraser from role verb", 0.8, pytest.approx((0.76, 0.84))),
    ]


def test_a_map_is_called_mds_only_if_it_is_one():
    points = {"before": [[[0, 1], [1, 0]]], "after": [[[0, 1], [0, 1]]]}
    earlier, metric = (
        contents(record(case("erased", details={"mds": points | more}))) for more in ({}, {"metric": True})
    )
    assert "Principal components" in earlier.charts[0].title and "Metric MDS" in metric.charts[0].title


def test_the_fresh_probes_curve_is_the_mean_over_layers():
    sizes = {"lemmas": [10, 40], "pairs": [30, 120]}
    cases = [
        case("erased-fresh", layer=layer, details={"by_size": sizes | {"accuracy": accuracy}})
        for layer, accuracy in ((1, [1.0, 0.5]), (6, [0.5, 0.75]))
    ]
    [[[panel]]] = (chart.rows for chart in contents(record(*cases)).charts)
    assert [(s.label, s.x, s.y) for s in panel.series] == [("verb", [10, 40], [0.75, 0.625])]


def test_every_table_and_figure_shows_its_caveats():
    report = contents(full_record(), all_figures=True)
    measured = {
        **report.verdicts,
        **report.paper,
        **{n: t for group in report.claims.values() for n, t in group.items()},
    }
    measured |= {chart.name: chart for chart in report.charts}
    assert len(report.charts) == 6
    for name, item in measured.items():
        assert CAVEAT in " ".join(item.notes), name
        assert (MODEL_NOTE in " ".join(item.notes)) == any(part in name for part in ("tag", "tuned", "pca")), name


def test_a_published_figure_stands_beside_its_own_value_and_a_reason_is_kept():
    checked = {"checks": (Check("f1", 0.5),), "reason": "the eraser does nothing in domain"}
    results = record(
        case("fine-tuned", score=0.5, paper=0.6), case("fine-tuned", variant="ja", f1=0.3, paper=0.7, **checked)
    )
    assert [row[-5:] for row in text_of(contents(results).tables["claim-fine-tuned"])] == [
        ["score", "score paper", "f1", "f1 paper", "remark"],
        ["0.500 [0.480, 0.520]", "0.600", "", "", ""],
        ["", "", "0.300 [0.280, 0.320]", "0.700", "the eraser does nothing in domain"],
    ]


def test_dropped_items_are_reported_once():
    cases = [case(layer=layer, details={"dropped": {"too long": 3}}) for layer in (1, 6)]
    results = record(*cases, datasets={"templ-pas": {"dropped": {"no verb": 17, "empty": 0}}})
    assert text_of(contents(results).provenance["dropped"])[1:] == [
        ["templ-pas", "", "", "no verb", "17"],
        ["templ-pas", "bert", "verb", "too long", "3"],
    ]
    assert "Items left out: 17 of templ-pas, up to 3 a case of templ-pas for bert." in summary(results)


def test_a_third_study_gets_its_own_grid_and_tables():
    details = {"tables": [{"title": "Pairs", "columns": ["word", "ranks"], "rows": [["cat", [1, 2]]]}]}
    results = record(
        case("analogy", role=None, layer=None, hits=0.4, paper=0.6, reason="too few", verdict=FAILS, details=details),
        claims={"analogy": {"study": "third", "statement": "Offsets solve analogies."}},
    )
    report = contents(results)
    assert list(report.tables) == [
        "verdicts-third",
        "verdicts-by-role-third",
        "claim-analogy",
        "details-analogy-1",
        "settings",
    ]
    assert text_of(report.tables["claim-analogy"]) == [
        ["model", "data set", "verdict", "hits", "paper", "remark"],
        ["bert", "templ-pas", "fails", "0.400 [0.380, 0.420]", "0.600", "too few"],
    ]
    assert text_of(report.tables["details-analogy-1"])[1] == ["bert", "templ-pas", "cat", "1, 2"]


def test_the_summary_of_many_models_counts_their_answers():
    results = record(*(case(model=f"step-{i}", verdict=FAILS if i < 2 else HOLDS) for i in range(30)))
    assert summary(results).splitlines()[1] == "separable  holds (28); fails (2)"


def test_the_summary_puts_the_untrained_score_and_the_control_beside_the_claim():
    at_least = {"checks": (Check("accuracy", 0.7),)}
    claims = {"separable": {"study": "traces"}, "beyond-untrained": {"study": "traces", "qualifies": "separable"}}
    cases = [case(layer=layer, accuracy=value, **at_least) for layer, value in enumerate((0.8, 0.9, 0.99))]
    control = case("beyond-untrained", verdict=FAILS, difference=-0.1, untrained_accuracy=0.97)
    results = record(*cases, control, claims=claims)
    assert summary(results).splitlines()[2:4] == [
        "  holds *  separable  Word vectors show the change  0.90 [0.88, 0.92]",
        "* separable: the control beyond-untrained fails.",
    ]
    evidence = " ".join(summary(results, verbose=True).split())
    assert "All 3 cases hold: mean accuracy 0.90 [0.88, 0.92], wanted at least 0.7." in evidence


def test_a_report_of_many_models_marks_only_the_answers_that_a_control_qualifies():
    claims = {"separable": {"study": "traces"}, "beyond-untrained": {"study": "traces", "qualifies": "separable"}}
    cases = [case(model=model) for model in "abcde"]
    cases += [case("beyond-untrained", model=model, verdict=FAILS if model == "b" else HOLDS) for model in "abcde"]
    cases += [case(claim, model="f", verdict=NOT_RUN) for claim in claims]
    results = record(*cases, claims=claims)
    assert "separable  holds (4); holds * (1)" in summary(results)
    text = page(results, contents(results), {})
    assert re.findall(r'answer=separable%7C%7C(\w)"[^/]*/strong>[^<]*\*', text) == ["b"]


@pytest.mark.parametrize(("check", "words"), [(Check("a", at_most=0.7), "mix with"), (Check("a", 0.7), "apart from")])
def test_the_plain_words_follow_what_is_expected_of_the_model(check, words):
    results = record(case("tag-classes", a=0.9, checks=(check,)), claims={"tag-classes": {"study": "tags"}})
    assert words in summary(results)


def test_the_summary_tells_where_failures_cluster():
    cases = [
        case(claim, role=role, layer=layer, verdict=FAILS if layer == 12 else HOLDS)
        for claim in ("separable", "closer")
        for role in ("verb", "subject")
        for layer in (1, 6, 12)
    ]
    assert " ".join(summary(record(*cases), verbose=True).split()).count("failures are all in layer 12.") == 2


def test_a_reason_is_given_once():
    results = record(case(accuracy=0.9), *(case(layer=n, verdict=NOT_RUN, reason="no network") for n in range(2, 9)))
    report = contents(results)
    for text in (
        summary(results),
        markdown(report.tables["claim-separable"]),
        page(results, report, defaultdict(bytes)),
    ):
        assert text.count("no network") == 1


def test_the_whole_is_called_pooled_and_no_zero_is_negative():
    results = record(case("fine-tuned", gain=-0.0001), case("fine-tuned", variant="ja", gain=-0.0))
    table = contents(results).tables["claim-fine-tuned"]
    assert [row[4] for row in table.rows] == ["pooled", "ja"]
    assert "-0.000" not in markdown(table) and "-0.0," not in csv(table) and "-0.00" not in summary(results)


def test_a_colour_keeps_its_meaning_and_no_panel_is_crowded():
    charts = contents(full_record(("a", "b"), ("templ-pas", "captions-pas"), layers=(1, 2, 3))).charts
    assert len({tuple(chart.palette) for chart in charts}) == 1
    assert len(charts[0].palette) <= len(drawing.COLOURS)
    verbs = {chart.meanings[label] for chart in charts for label in chart.meanings if "verb" in label}
    assert verbs == {"verb"} and charts[0].name == "accuracy-templ-pas"
    assert [panel.title for panel in charts[0].rows[0]] == ["a", "b"]
    assert max(len(panel.series) for chart in charts for row in chart.rows for panel in row) <= 8


def test_many_models_get_only_the_figures_that_compare_them():
    many = full_record(tuple("abcde"), ("templ-pas", "captions-pas"), ("verb",))
    assert [chart.name for chart in contents(many).charts] == ["pca-stand-in"]
    charts = contents(many, all_figures=True).charts
    assert [chart.name for chart in charts] == ["accuracy-templ-pas", "accuracy-captions-pas", "pca-stand-in"]


def test_an_incomplete_run_says_so_first():
    assert summary(record(case(), complete=False)).startswith(lookups.INCOMPLETE)
    assert lookups.INCOMPLETE not in summary(record(case()))
