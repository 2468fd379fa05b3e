"""A case for each text: the model's loss on it, in bits per byte."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from claimbench.core.claim import Measurement
from claimbench.core.scores import measurement
from claimbench.core.study import TOKEN_CHARACTERS, Study, Work, measured
from claimbench.errors import NotApplicable
from claimbench.files import digest
from claimbench.measures import IS_ALTERED, LOSS, PERPLEXITY, READ_DIGEST, Key, Value
from claimbench.models.model import Model
from claimbench.schema import Count, Typed
from claimbench.studies.loss import data

_AT_ONCE = 2**21  # characters whose tokens are held


class LossProtocol(Typed):
    window: Count
    passes: Count


class Loss(Study):
    data_type = data.Passages
    protocol_type = LossProtocol
    has_layers = reads_options_and_layers = False

    def load(self, name: str) -> data.Passages:
        return data.built_in(name)

    def language_of(self, dataset: str) -> str | None:
        return super().language_of(dataset) if dataset in self.context.own_data else data.LANGUAGES[dataset]

    def cells(self, claim: str) -> Iterator[Key]:
        """Give each model the texts in its languages. One that reads none of them keeps a case, which says so."""
        for name, model in self.models.items():
            every = self.settings.datasets
            own = [each for each in every if not ((code := self.language_of(each)) and model.source.lacks(code))]
            yield from (Key(claim, name, dataset) for dataset in own or every[:1])

    def work(self, model: Model, cells: Sequence[Key]) -> Work:
        characters = sum(len(passage) for cell in cells for passage in self.data(cell.dataset).items)
        return Work(
            characters // TOKEN_CHARACTERS * (1 if model.source.objective == "causal" else self.protocol.passes)
        )

    @measured
    def text_loss(self, cell: Key) -> Measurement:
        return text_loss(self.models[cell.model], self.data(cell.dataset).items, self.protocol)


def text_loss(model: Model, passages: Sequence[str], protocol: LossProtocol) -> Measurement:
    """Measure the loss and the perplexity. A passage that the model cannot read is left out, and counted."""
    pieces, nats, kept, dropped = list[data.Piece](), list[float](), list[str](), Counter[str]()
    token_count, is_altered = 0, False
    for part in _parts(passages):
        problems = [each.problem for each in model.tokenize(part, window=protocol.window)]
        dropped.update(filter(None, problems))
        readable = [passage for passage, problem in zip(part, problems, strict=True) if not problem]
        scored = model.token_logprobs(readable, start_token=True, window=protocol.window, passes=protocol.passes)
        for passage, tokens in zip(readable, scored, strict=True):
            pieces += (own := data.pieces_of(passage))
            homes = np.searchsorted([piece.start for piece in own], [start for start, _ in tokens.spans], "right") - 1
            nats += np.bincount(homes, -tokens.logprobs, len(own)).tolist()
            spelt = model.tokenizer.convert_tokens_to_string(tokens.tokens).strip()
            kept.append(digest(spelt))
            token_count, is_altered = token_count + len(tokens.tokens), is_altered or spelt != passage
    if not pieces:
        raise NotApplicable(f"no passage can be scored: {dropped.most_common(1)[0][0]}")

    ids, sizes = [piece.id for piece in pieces], np.array([len(piece.text.encode()) for piece in pieces])
    found = measurement(LOSS, np.array(nats) / math.log(2) / sizes, ids, is_share=False, ids=ids, weights=sizes)
    loss, bytes_per_token = found.values[LOSS], int(sizes.sum()) / token_count
    perplexity, low, high = (
        round(2 ** min(each * bytes_per_token, 1000), 3) for each in (loss.value, loss.low, loss.high)
    )
    # A tokenizer that folds case has less to predict, and a masked model sees more: such losses are of other things.
    details = {READ_DIGEST: digest([model.source.objective, kept])[:12], IS_ALTERED: is_altered}
    found = found.with_values(**{PERPLEXITY: Value(perplexity, low, high)})
    return replace(found, details=details).with_details(dropped=dict(dropped))


def _parts(passages: Sequence[str]) -> Iterator[list[str]]:
    numbers = np.cumsum([len(passage) for passage in passages]) // _AT_ONCE
    for number in np.unique(numbers):
        yield [passages[at] for at in np.flatnonzero(numbers == number).tolist()]
