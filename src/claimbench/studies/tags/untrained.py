"""Whether a claim about the vectors owes anything to training."""

from collections.abc import Callable

from claimbench.analysis.estimate import lead
from claimbench.core.claim import Measurement
from claimbench.measures import Value
from claimbench.studies.tags import marks, separation
from claimbench.studies.tags.geometry import Geometry

# The value that each claim checks, in its main case.
_KEY_VALUES: dict[str, Callable[[Geometry], Value]] = {
    "tag-forms": lambda geometry: geometry.forms(None).values["adjusted_homogeneity"],
    "tag-classes": lambda geometry: geometry.within_word("tag-classes", None).values["accuracy_pca"],
    "furthest-apart": lambda geometry: separation.furthest_apart(geometry).values["lead"],
    "punctuation": lambda geometry: geometry.within_word("punctuation", None).values["difference"],
    "v-measure-order": lambda geometry: lead(*(own["v_measure"] for own in geometry.property_scores(None).values())),
    "classes-in-each-corpus": lambda geometry: separation.in_each_corpus(geometry).values["accuracy_pca"],
    "end-mark": lambda geometry: marks.end_mark(geometry).values["accuracy_pca"],
    "comma-over-end-mark": lambda geometry: marks.comma_over_end_mark(geometry).values["lead"],
}


def compare(claim: str, trained: Geometry, untrained: Geometry) -> Measurement:
    ours, theirs = map(_KEY_VALUES[claim], (trained, untrained))
    says = f"the model has {ours.value:z.2f}, and an untrained one {theirs.value:z.2f}"
    return Measurement({"difference": ours.minus(theirs), "trained": ours, "untrained": theirs}, {"says": says})
