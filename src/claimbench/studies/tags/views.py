"""The study in plain words, and the figure of Clausen (2023). Its tables travel in the cases' details."""

from claimbench.measures import Case
from claimbench.reporting import lookups
from claimbench.reporting.chart_layout import Kind, is_detailed, lay_out
from claimbench.reporting.charts import Chart, Panel, Series
from claimbench.reporting.views import Brief, Views
from claimbench.results.record import Record
from claimbench.studies.tags.data import tags_file
from claimbench.support.sequences import grouped

_APART = "Tags lie apart from no-tags"
BRIEFS = {
    "tag-forms": Brief("Tags cluster by word"),
    "tag-classes": Brief(_APART, either_way=("Tags mix with no-tags", _APART)),
    "furthest-apart": Brief(
        "nicht parts them more than ja or ne",
        {f"apart_{word}": f"For {word}, the distance is" for word in ("nicht", "ja", "ne")},
    ),
    "punctuation": Brief("On average, clusters follow marks", variants="words"),
    "v-measure-order": Brief("Clusters follow what is confirmed"),
    "classes-in-each-corpus": Brief("They lie apart in each corpus"),
    "end-mark": Brief("End marks set tags apart"),
    "comma-over-end-mark": Brief("Among questions, they follow commas"),
    "baseline-order": Brief("Untouched, ja and oder come first"),
    "oder-recall": Brief("Tuning lowers the recall of oder"),
    "next-best": Brief("ja and nicht swap most"),
    "fine-tuned": Brief("Tuning helps to predict the word"),
    "tag-class-certain": Brief("Tuned, tag or no-tag is certain"),
    "data-size": Brief("Fewer corpora predict worse"),
    "substitutes": Brief("oder and ne seldom swap"),
    "follows-frequency": Brief("More examples of a tag help it"),
    "misses-imperatives": Brief("It misses ja after imperatives"),
    "tags-beyond-untrained": Brief("Training adds to the claims"),
    "certain-beyond-punctuation": Brief(
        "It beats the punctuation",
        beside={"auc": "Its AUC is", "table_auc": "Punctuation alone has an AUC of"},
    ),
}
TERMS = {
    "tag, no-tag": "A question tag is a final ja, ne, nicht or oder that asks for confirmation. A no-tag is the "
    "same final word in any other use.",
    "pooled": "All corpora, words or test items together. The other cases of that claim are its parts.",
    "target of confirmation": "What the speaker wants to have confirmed.",
    "AMI": "Adjusted mutual information: how well clusters agree with labels. Chance is 0, and full agreement 1.",
    "adjusted_homogeneity": "How far each cluster holds only one word. Chance is 0, and pure clusters give 1.",
    "V-measure": "The harmonic mean of the clusters' homogeneity and completeness. It is not adjusted for chance.",
    "accuracy_pca": "A probe's balanced accuracy on three principal components, the view that the paper shows.",
    "lead": "How far the value that the claim favours is ahead of the best other one.",
    "score_equal, score_close": "The probability, within the top three predictions, of the right answer and of "
    "the right class (tag or no-tag). A gain is the tuned model's score minus the untouched one's.",
    "AUC": "How often a tag scores above a no-tag. Chance is 0.5.",
    "tags-open": "German sentences that people wrote, from plays, example sentences, subtitles and tweets. "
    "Their labels are model-labelled.",
    "tags-standin": "Model-written and model-labelled German sentences, for runs without a network.",
}


def examples(dataset: str) -> list[str]:
    if dataset != "tags-standin":
        return []
    items = tags_file.standin().items
    return [
        f"{next(item.text for item in items if item.is_tag is is_tag)} ({name})"
        for is_tag, name in ((True, "tag"), (False, "no-tag"))
    ]


def _pca_rows(cases: list[Case]) -> list[list[Panel]]:
    rows = []
    for case in cases:
        pca = case.details["pca"]
        classes = [
            f"{word} ({'tag' if tag else 'no-tag'})" for word, tag in zip(pca["word"], pca["is_tag"], strict=True)
        ]
        clusters = [None if cluster is None else f"cluster {cluster}" for cluster in pca["cluster"]]
        for by, labels in (("word", classes), (f"cluster, k = {pca['k']}", clusters)):
            row = []
            for axis in (1, 2):
                series = []
                for label in sorted(set(filter(None, labels)), key=lambda label: (label.endswith("(no-tag)"), label)):
                    points = [point for point, own in zip(pca["points"], labels, strict=True) if own == label]
                    tag = label.removesuffix("(no-tag)") + "(tag)" if label.endswith("(no-tag)") else ""
                    series.append(Series(label, [p[0] for p in points], [p[axis] for p in points], "points", tag))
                row.append(Panel(f"{case.key.model}\nby {by}", series, "component 1", f"component {axis + 1}"))
            rows.append(row)
    return rows


def figures(record: Record) -> list[Chart]:
    kind = Kind(
        "pca",
        "Principal components of the final words",
        "Above: every item, by word and class. Below: the tags, by k-means cluster of the full vectors.",
        _pca_rows,
    )
    cases = lookups.cases_with(record, "pca", "tag-forms") if is_detailed(record) else []
    by_corpus = grouped(cases, lambda case: (case.key.dataset, case.key.variant))
    return [chart for of, own in by_corpus.items() for chart in lay_out(record, kind, own, list(filter(None, of)))]


VIEWS = Views(
    citation="Clausen, 2023",
    charts=figures,
    files=["figures/pca-*"],
    briefs=BRIEFS,
    terms=TERMS,
    examples=examples,
)
