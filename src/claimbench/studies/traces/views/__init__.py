"""What the study adds to a report: its plain words, and the paper's tables and figures."""

from dataclasses import replace

from claimbench.measures import ECHO, Case
from claimbench.reporting.views import Brief, Views
from claimbench.results.record import Record
from claimbench.studies.traces import transfers
from claimbench.studies.traces.data import builtin
from claimbench.studies.traces.data.pairs import ROLES
from claimbench.studies.traces.transfers import BETWEEN_MODELS, HALVES
from claimbench.studies.traces.views.figures import figures
from claimbench.studies.traces.views.paper_tables import paper_tables

_FAILS_ON_DATA, _WORKS_ON_DATA = "An eraser misses other data", "An eraser works on other data"
_FAILS_ON_ROLES, _WORKS_ON_ROLES = "An eraser misses another word", "An eraser works on another word"
BRIEFS = {
    "separable": Brief("Word vectors show the change"),
    "erased": Brief("Erasure hides it from a probe"),
    "closer": Brief("Erasure brings pairs closer"),
    "preserved": Brief("Erasure keeps other distances"),
    "transfer-dataset": Brief(_FAILS_ON_DATA, either_way=(_FAILS_ON_DATA, _WORKS_ON_DATA)),
    "transfer-dataset-translation": Brief(_WORKS_ON_DATA),
    "transfer-role": Brief(_FAILS_ON_ROLES, either_way=(_FAILS_ON_ROLES, _WORKS_ON_ROLES)),
    "transfer-role-translation": Brief(_WORKS_ON_ROLES),
    "transfer-last-layer": Brief("The last layer transfers more"),
    "transfer-negated-subject": Brief("Negated subjects transfer more"),
    "apart-in-map": Brief("Variants lie apart in a map"),
    "passive-nouns-blur": Brief("Passive nouns blur in a map"),
    "negated-nouns-blur": Brief("Negated nouns blur in a map"),
    "transfer-objective": Brief("Translators' erasers transfer more"),
    "transfer-multilingual": Brief("A second target helps"),
    "transfer-multilingual-negation": Brief("It does not help negation"),
    "traces-beyond-untrained": Brief("Training adds to the claims", beside={"untrained": "An untrained model has"}),
    "beyond-untrained": Brief("Training shortens the labels' code"),
    "erased-fresh": Brief("A fresh probe is at chance too", beside={"accuracy": "A fresh probe scores"}),
}
TERMS = {
    "role": "The word whose vector is read: the verb, the subject or the object. Under passivization, the subject "
    "is the active subject and the passive agent.",
    "probe": "A linear classifier that tells, from a word's vector, which sentence of a pair the word came from. It is "
    "tested on lemmas that it was not trained on.",
    "INLP": "Iterative nullspace projection (Ravfogel et al., 2020): train a probe, remove its direction from the "
    "vectors, and repeat. The projection that results is an eraser.",
    "LEACE": "An eraser in closed form, which makes the two classes' means equal.",
    "It-0, It-2": "A probe's accuracy before any erasure, and after two steps of it. Chance is 0.5.",
    "MT": "Machine translation.",
    "removed": "The share of a probe's lead over chance that an eraser from other data or another role takes away.",
    "overlap": "The share of the classes' mean difference that lies in the erased directions.",
    "pairwise_ratio": "The distance between a word's two vectors after erasure, over that before.",
    "same_word_ratio": "The same for one word in different sentences of one class. global_intra_ratio is for different "
    "words of one class, and global_inter_ratio for different words of different classes.",
    "code_length": "The bits that a label costs when it is sent with the help of a probe. 1 is no help.",
    "untrained model": "A model of the same shape with random weights.",
    "distortion": "How far an eraser moves the vectors, as a share of their spread.",
    "MDS": "Multidimensional scaling: points in a plane whose distances are near those of the vectors.",
    "templ-pas": "Active and passive sentences from model-written templates, in the shape of the paper's.",
    "templ-neg": "The same active sentences, and their negations.",
    "captions-pas": "Active and passive sentences in the style of captions, from a second model-written lexicon.",
    "captions-neg": "The same captions, and their negations.",
    "sick-pas": "Active and passive pairs from SICK (Marelli et al., 2014), whose sentences people wrote.",
    "sick-neg": "Affirmative and negated pairs from SICK.",
}


def as_models(record: Record) -> Record:
    """Set the echo reading beside its model as if it were another one."""

    def apart(case: Case) -> Case:
        key = case.key.plain._replace(model=f"{case.key.model} ({ECHO})")
        return replace(case, key=key, rests_on=record.rests_on(case)) if case.key.is_echo else case

    return Record(record.run, tuple(map(apart, record.cases)))


def examples(dataset: str) -> list[str]:
    """SICK's licence keeps its sentences off the page."""
    if dataset not in builtin.NAMES or dataset.startswith("sick-"):
        return []
    return list(dict.fromkeys(f"{pair.a} / {pair.b}" for pair in builtin.load(dataset, size=2).items))


VIEWS = Views(
    citation="Celikkanat et al., 2020",
    tables=lambda record: paper_tables(as_models(record)),
    charts=lambda record: figures(as_models(record)),
    heading="Accuracies, distances and transfers",
    roles=ROLES,
    briefs=BRIEFS,
    terms=TERMS,
    examples=examples,
    variants=dict.fromkeys((*HALVES, *transfers.EXCEPTIONS), "eraser from") | dict.fromkeys(BETWEEN_MODELS, "against"),
    files=[
        *(f"tables/{name}" for name in ("table-[12]", "accuracy-*", "distances", "transfers-between-*")),
        *(
            f"figures/{name}"
            for name in ("accuracy-*", "mds-*", "distances-*", "transfer-*", "curves", "curves-[0-9]*", "eraser-size*")
        ),
    ],
)
