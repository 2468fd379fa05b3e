"""Which cases the study has, what each rests on, and what they cost."""

from collections import Counter
from collections.abc import Iterator, Sequence

from claimbench.core.claim import Facts
from claimbench.core.study import Study, Work
from claimbench.measures import Dependencies, Key
from claimbench.models.model import Model
from claimbench.studies.tags.data import open_tags, tags_file
from claimbench.studies.tags.data.sentences import WORDS, TagSet
from claimbench.studies.tags.prediction import TAGS_ALONE
from claimbench.studies.tags.protocol import TagsProtocol

_BY_CORPUS = ("tag-forms", "v-measure-order", "beyond-word")
ABOUT_MARKS = ("punctuation", "end-mark", "comma-over-end-mark")
_ABOUT_CLASSES = ("tag-classes", "classes-in-each-corpus", "furthest-apart")
_ABOUT_VECTORS = ("tag-forms", *_ABOUT_CLASSES, *ABOUT_MARKS, "v-measure-order")
_UNTRAINED = "tags-beyond-untrained"  # it has a case for each of those claims
_FROM_VECTORS = (*_ABOUT_VECTORS, "beyond-word", "classes-beyond-punctuation", _UNTRAINED)
_TOKENS, _KMEANS_SECONDS = 14, 0.05  # for the forecast: in a sentence; for one start in one case
_FEWEST_TRAININGS = 3  # for a claim that trains, and whose `luck` is not known


class TagsCells(Study):
    data_type = TagSet
    protocol_type = TagsProtocol
    protocol: TagsProtocol
    reads_options_and_layers = False

    def load(self, name: str) -> TagSet:
        return open_tags.load(self.context.data_dir) if name == open_tags.NAME else tags_file.standin()

    def _corpora(self, dataset: str) -> Counter[str]:
        """Give each corpus's size. The index has those of tags-open, so that listing its cells downloads nothing."""
        if dataset == open_tags.NAME:
            return open_tags.corpora()
        return Counter(item.corpus for item in self.data(dataset).items if item.corpus)

    def layers(self, model: str) -> list[int]:
        return []  # always the last four, whatever --layers says

    def _last_four(self, model: str) -> range:
        depth = self.models[model].source.layers
        return range(max(1, depth - 3), depth + 1)

    def rests_on(self, cell: Key) -> Dependencies:
        every = range(self.models[cell.model].source.layers + 1)
        layers = self._last_four(cell.model) if cell.claim in _FROM_VECTORS else every
        also = (0,) if cell.claim == "tag-forms" else ()
        return Dependencies((cell.model,), (cell.dataset,), {cell.model: (*also, *layers)})

    def _regimes(self, dataset: str) -> dict[str, tuple[set[str], set[str]]]:
        """Give, for each smaller training regime, the corpora that train and those that test."""
        sizes = self._corpora(dataset)
        if len(sizes) < 2:
            return {}
        every, largest = set(sizes), sizes.most_common(1)[0][0]
        alone = {f"{corpus} alone": ({corpus}, every - {corpus}) for corpus in sorted(sizes)}
        return {f"without {largest}": (every - {largest}, every)} | alone

    def _variants(self, claim: str, dataset: str) -> Sequence[str | None]:
        corpora = sorted(self._corpora(dataset))
        if claim in _BY_CORPUS:
            return [None, *corpora] if len(corpora) > 1 else [None]
        if claim == _UNTRAINED:
            return _ABOUT_VECTORS
        if claim == "data-size":
            return list(self._regimes(dataset)) or [None]
        more = {
            "tag-classes": WORDS,
            "punctuation": WORDS,
            "fine-tuned": (TAGS_ALONE, *WORDS),
            "tag-class-certain": (TAGS_ALONE,),
        }
        return [None, *more.get(claim, ())]

    def cells(self, claim: str) -> Iterator[Key]:
        for model in self.models:
            for dataset in self.settings.datasets:
                for variant in self._variants(claim, dataset):
                    cell = Key(claim, model, dataset, variant=variant)
                    yield from (
                        self.protocol.input_formats(self.models[model], cell) if claim in _FROM_VECTORS else [cell]
                    )

    def facts(self, cell: Key) -> Facts:
        return {**super().facts(cell), "one_word": cell.plain.variant in WORDS}

    def group(self, cell: Key) -> tuple[int, str]:
        if cell.claim in _FROM_VECTORS:
            return 1, f"{cell.dataset} untrained" if cell.claim == _UNTRAINED else cell.dataset
        if not self.spec.claims[cell.claim].trained:
            return 1, f"{cell.dataset} untouched"
        own_training = {"data-size": cell.variant, "beyond-punctuation": "without marks", "follows-frequency": "thin"}
        return 0, f"{cell.dataset} tuned {own_training.get(cell.claim, '')}"

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        read, trained, protocol = 0, 0, self.protocol
        by_count = sorted(cells, key=self._training_count)  # a group needs as many trainings as its last cell
        for (dataset, (order, name)), cell in {(cell.dataset, self.group(cell)): cell for cell in by_count}.items():
            size = self._corpora(dataset).total() or len(self.data(dataset).items)
            if order:
                read += size * (1 + protocol.echoes(model))
            else:
                share = 0.4 if name.endswith(tuple(self._regimes(dataset))) else 1
                passes = protocol.epochs * self._training_count(cell)
                trained += round(min(0.64 * size, protocol.most_training) * share) * passes
        clustering = sum(cell.claim in _FROM_VECTORS for cell in cells) * protocol.starts * protocol.repeats
        return Work(read * _TOKENS, trained * _TOKENS, clustering * _KMEANS_SECONDS)

    def download(self, dataset: str) -> str | None:
        is_missing = dataset == open_tags.NAME and not open_tags.is_present(self.context.data_dir)
        return f"the sources of {dataset} (78 MB)" if is_missing else None

    def _training_count(self, cell: Key) -> int:
        return max(self.protocol.trainings, 1 if self.spec.claims[cell.claim].luck else _FEWEST_TRAININGS)
