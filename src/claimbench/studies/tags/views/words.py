"""The study in plain words, for the closing table, the page and `claimbench show`."""

from claimbench.reporting.views import Brief
from claimbench.studies.tags.data import tags_file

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
