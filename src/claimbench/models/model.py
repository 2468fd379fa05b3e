"""`claimbench.Model` and `embed`: all that a claim needs from a model. Importing this module does not import torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from claimbench.corpora.spans import Span
from claimbench.errors import InputError, NotApplicable, one_of
from claimbench.models.arguments import (
    POOLINGS,
    check_count,
    check_dtype,
    check_gaps,
    check_language,
    check_texts,
    is_name,
    names,
    on_disk,
)
from claimbench.models.devices import AUTO, Runtime, devices
from claimbench.models.finding.checkpoint import stamp
from claimbench.models.finding.source import Source, shipped_facts
from claimbench.models.on_disk import OnDisk
from claimbench.models.site import Site
from claimbench.models.text.special_tokens import framing_tokens
from claimbench.models.text.tokens import Gap, Text, Tokens
from claimbench.support.cache import Cache, MemoryCache

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from claimbench.models.in_memory import InMemory
    from claimbench.models.inference.activation_cache import ActivationCache
    from claimbench.models.inference.gaps import Ranking
    from claimbench.models.inference.network import Network
    from claimbench.models.inference.scoring import TokenLogprobs
    from claimbench.models.text.reader import Reader

_DEFAULTS = {"pooling": "mean", "start_token": True, "echo": False, "prefix": None, "language": None, "literal": False}


class Model:
    """A language model with its tokenizer. One that is given by name is loaded when it is first used.

    A text is a string, or a list of chat messages such as `{"role": "user", "content": "Is ice cold?"}`. The model's
    own template renders a chat, and scores and spans then refer to the content of its last message. A span is a
    (start, end) in characters. A gap is the text before a word and the text after it; a causal model does not see
    the latter. A text that the model cannot read whole raises InputError, and `tokenize` tells beforehand.

    The settings from `pooling` on hold wherever the model is passed, unless that call states its own.

    Args:
        model: NAME[@REVISION] on the hub, a folder, or a loaded transformers model. A loaded one is used in place,
            with its hooks, masks and adapters, and each call leaves it and its tokenizer as they were.
        tokenizer: The loaded model's tokenizer. With a name or a folder, another name or folder, or None.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". A loaded model that is elsewhere is refused.
        dtype: "auto" (the default, as in a run), "float32", "bfloat16" or "float16". A loaded model in another
            precision is refused.
        trust_remote_code: Whether a model that is given by name may run code of its own.
        pooling: "mean", "first" or "last": which of a span's tokens give its vector.
        start_token: Whether a causal model's plain texts open with the token that starts a document.
        echo: Whether each text is fed twice for its vectors, which are read in the second copy.
        prefix: What goes before each text. By default that is what a run puts there, such as T5's task.
        language: The texts' language, for a model whose tokenizer flags it. By default the tokenizer's own flag stays.
        literal: Whether a string that spells a turn marker of the chat template is read as plain characters. By
            default it is refused, since it may be meant as a chat.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        *,
        device: Any = AUTO,
        dtype: Any = None,
        trust_remote_code: bool = False,
        pooling: str = "mean",
        start_token: bool = True,
        echo: bool = False,
        prefix: str | None = None,
        language: str | None = None,
        literal: bool = False,
    ) -> None:
        self.pooling, self.start_token, self.echo = one_of(POOLINGS, "pooling", pooling), start_token, echo
        self.prefix, self.language, self.literal = prefix, check_language(language), literal
        if isinstance(model, Model):
            vars(self).update(model.settings | self.settings)
            model = model.origin
        self.origin: OnDisk | InMemory = _origin(model, tokenizer, device, dtype, trust_remote_code)

    def __repr__(self) -> str:
        return f"<Model {self.name}>"

    def loglikelihood(
        self,
        texts: Sequence[Text],
        spans: Sequence[Span] | None = None,
        *,
        start_token: bool | None = None,
        end_token: bool = False,
        window: int | None = None,
        passes: int | None = None,
    ) -> "np.ndarray":
        """Give each text's log-likelihood, in natural logarithms summed over its tokens, as a float array (texts,).

        A masked model gives the pseudo-log-likelihood, in which a word's later tokens are masked too. A model without
        a head that predicts words raises InputError.

        Args:
            texts: Strings or chats.
            spans: One for each text. Only the tokens there are summed, and none of them may be cut or unknown.
            start_token: Overrides the model's setting. With False, a causal model's first token is context only, and
                has no score. Chats and masked models ignore it.
            end_token: Whether a causal model also scores the end of the text, or of a chat's last turn. A span has
                that term if it reaches the end. A masked model always sees where the text ends.
            window: The most tokens in one pass, up to the model's limit. A longer text is then not refused, but scored
                in windows that overlap by half.
            passes: For a masked model, which by default takes a pass for each token. With 6, it takes six passes, of
                which each masks every sixth token.
        """
        import numpy as np

        from claimbench.models.inference import scoring

        texts, spans = check_texts(texts, spans)
        totals, passes = np.empty(len(texts)), check_count("passes", passes)
        with self.reading(start_token=start_token, window=check_count("window", window)) as (network, reader):
            for index, _, logprobs in scoring.token_logprobs(network, reader, texts, spans, end_token, passes):
                totals[index] = logprobs.sum()
        return totals

    def token_logprobs(
        self,
        texts: Sequence[Text],
        spans: Sequence[Span] | None = None,
        *,
        start_token: bool | None = None,
        end_token: bool = False,
        window: int | None = None,
        passes: int | None = None,
    ) -> list["TokenLogprobs"]:
        """Give for each text the terms that `loglikelihood` sums.

        Each result has the `tokens` as the vocabulary spells them, their `spans` in the text, and their `logprobs`
        as a float array (tokens,), in nats. The end token's span is empty. `texts`, `spans`, `start_token`,
        `end_token`, `window` and `passes` are as in `loglikelihood`.
        """
        from claimbench.models.inference import scoring

        with self.reading(start_token=start_token, window=check_count("window", window)) as (network, reader):
            scored = scoring.token_logprobs(
                network, reader, *check_texts(texts, spans), end_token, check_count("passes", passes)
            )
            found = {index: scoring.TokenLogprobs.of(reader, *rest) for index, *rest in scored}  # type: ignore[arg-type]
        return [found[index] for index in range(len(found))]

    def likeliest(self, gaps: Sequence[Gap], count: int = 5) -> list[list[str]]:
        """Give the `count` likeliest tokens for each of the `gaps`, best first and without their spaces."""
        from claimbench.models.inference.gaps import likeliest

        with self.reading() as (network, reader):
            return likeliest(network, reader, check_gaps(gaps), count)

    def rank_words(self, gaps: Sequence[Gap], words: Sequence[str], count: int = 3) -> "Ranking":
        """Score each of the words in each gap, and rank them among all else that could stand there.

        The result has the `words`' `logprobs` in nats, (gaps, words). Its `top`, (gaps, count), has the likeliest
        outcomes, each as the index of a word or as -1 for any other token, and `probability` has theirs.
        """
        from claimbench.models.inference.gaps import rank

        with self.reading() as (network, reader):
            return rank(network, reader, check_gaps(gaps), words, count)

    def hidden_states(
        self,
        texts: Sequence[Text],
        spans: Sequence[Span] | None = None,
        *,
        pooling: str | None = None,
        start_token: bool | None = None,
        echo: bool | None = None,
        prefix: str | None = None,
        language: str | None = None,
    ) -> "np.ndarray":
        """Give one span's vector from each text at every layer, as a float32 array (texts, depth + 1, width).

        Without `spans`, the whole text is the span. `pooling`, `start_token`, `echo`, `prefix` and `language` take
        the place of the model's settings.
        """
        settings = {"start_token": start_token, "prefix": prefix, "language": check_language(language)}
        return self._vectors(texts, spans, None, pooling, echo, **settings)

    def activations(self, texts: Sequence[Text], site: Site | int, spans: Sequence[Span] | None = None) -> "np.ndarray":
        """Give one span's vector from each text at one `Site`, as a float32 array (texts, width).

        Without `spans`, the whole text is the span. The pass ends at the site.
        """
        return self._vectors(texts, spans, site if isinstance(site, Site) else Site(site), None, None)[:, 0]

    def _vectors(
        self, texts: Any, spans: Any, site: Site | None, pooling: str | None, echo: bool | None, **settings: Any
    ) -> "np.ndarray":
        from claimbench.models.inference.vectors import every_vector

        (texts, spans), pooling = check_texts(texts, spans), one_of(POOLINGS, "pooling", pooling or self.pooling)
        with self.reading(**settings) as (network, reader):
            tokens = reader.texts(texts, spans, self.echo if echo is None else echo)
            reader.refuse("represent", tokens, "targets")
            return every_vector(network, tokens, site, pooling)

    def attention(self, texts: Sequence[Text], layer: int) -> list["np.ndarray"]:
        """Give the attention weights of each of the `texts` in one `layer`, as a float32 array (heads, tokens, tokens).

        Row i has what token i attends to. The tokens are those of `Tokens.fed`, so the start token is among them.
        """
        from claimbench.models.inference.vectors import attention

        with self.reading() as (network, reader):
            reader.refuse("read", tokens := reader.texts(*check_texts(texts, None)))
            return attention(network, tokens, layer)

    @contextmanager
    def patch(self, layer: Site | int, edit: Callable[..., "Tensor"]) -> Iterator[None]:
        """Inside the block, the states at a layer or a `Site` are `edit(states)`, and all that follows reads those.

        `states` is a tensor (rows, tokens, width), and `edit` returns one of the same shape. In the methods of this
        class it gets texts of one length, in any order, once for each batch, and with no padding. A masked model's
        scores take a row for each masked token. An edit with two required arguments also gets the `Batch`.
        """
        origin, outer = self.origin, self.origin.cache
        with origin.running() as network:
            _ = network.trials
        origin.cache = outer and MemoryCache()
        try:
            with network.patch(layer if isinstance(layer, Site) else Site(layer), edit):
                yield
        finally:
            origin.cache = outer

    def cache_activations(self, gaps: Sequence[Gap]) -> "ActivationCache":
        """Predict the gaps once and keep every layer, so that a pass under a patch can start at the patched layer."""
        from claimbench.models.inference.activation_cache import ActivationCache
        from claimbench.models.inference.gaps import prompts

        with self.reading() as (network, reader):
            tokens = prompts(network, reader, check_gaps(gaps))
        return ActivationCache(self.origin.running, tokens)

    def untrained(self, seed: int = 0) -> "Model":
        """Give a model of the same shape, tokenizer and settings, with random weights from `seed` and no edits."""
        return Model(self.origin.untrained(seed), **self.settings)

    def trainable_copy(self, dtype: str = "float32") -> "Model":
        """Give a copy with its own tokenizer and unfrozen weights in `dtype`, and with any adapter merged."""
        from claimbench.models.in_memory import InMemory

        return Model(InMemory.of(self.origin.trainable_copy(dtype), self.origin.known_source), **self.settings)

    def tokenize(
        self, texts: Sequence[Text], spans: Sequence[Span] | None = None, *, window: int | None = None
    ) -> list[Tokens]:
        """Give each text's `Tokens`, with its `ids` and any `problem` that bars it.

        `texts`, `spans` and `window` are as in `loglikelihood`, which reads the same tokens.
        """
        with self.reading(window=check_count("window", window)) as (_, reader):
            return reader.scored(*check_texts(texts, spans))

    def tokenize_gaps(self, gaps: Sequence[Gap]) -> list[Tokens]:
        """Give the `Tokens` before each of the `gaps`. A masked model's mask and all after it are the `closing`."""
        with self.reading() as (network, reader):
            network.head()
            return reader.gaps(check_gaps(gaps))

    def word_ids(self, words: Sequence[str]) -> list[tuple[int, ...] | None]:
        """Give the token ids of each of the `words` as it stands in a gap, or None if it cannot be spelt."""
        with self.reading() as (_, reader):
            return reader.words(words)

    @contextmanager
    def reading(self, **stated: Any) -> Iterator[tuple["Network", "Reader"]]:
        """Give the network, ready to run, and its reader under the model's settings or the `stated` ones."""
        # Outside a run, only the facts in cases/ count.
        source = self.origin.known_source or Source("", "", prefix=shipped_facts().get(self.name, {}).get("prefix", ""))
        settings = {"prefix": source.prefix, "language": source.only_language} | self.settings
        settings |= {name: value for name, value in stated.items() if value is not None}
        with self.origin.running() as network:
            yield network, network.reader(**{name: settings[name] for name in settings.keys() - {"pooling", "echo"}})

    @property
    def network(self) -> Any:
        """The transformers model.

        If it was given by name, it has the head that predicts words if there is one, and else the head that it was
        saved with, such as a classifier's. Of a translation model it is the encoder.
        """
        self.origin.exposed.add("network")
        return self.origin.network().module

    @property
    def tokenizer(self) -> Any:
        """The transformers tokenizer. Reading it loads no weights."""
        self.origin.exposed.add("tokenizer")
        return self.origin.tokenizer()

    @property
    def name(self) -> str:
        """What messages and results call the model."""
        return self.origin.name

    @property
    def depth(self) -> int:
        """The number of layers. The embedding output is layer 0, and the last layer has this number."""
        if isinstance(self.origin, OnDisk):
            return self.source.layers
        with self.origin.running() as network:
            return len(network.layers.read) - 1

    @property
    def heads(self) -> int:
        """The number of attention heads in each layer. A family whose heads no `Site` reaches raises NotApplicable."""
        with self.origin.running() as network:
            try:
                network.layers.hook(Site(1, "head", 0))
            except InputError as reason:
                raise NotApplicable(str(reason)) from None
            return int(network.layers.config.num_attention_heads)

    @property
    def dtype(self) -> str:
        """The precision that it computes in, such as "float32"."""
        return self.runtime.dtype

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that are not at their defaults, by name."""
        return {name: value for name, default in _DEFAULTS.items() if (value := getattr(self, name)) != default}

    @property
    def source(self) -> Source:
        """The facts about the model, such as its `layers`, `objective`, `language` and `commit`."""
        return self.origin.source

    @property
    def runtime(self) -> Runtime:
        """Its `device`, the run's `probe_device`, and the `output_arguments` that it was loaded with."""
        return self.origin.runtime

    @property
    def in_place(self) -> bool:
        """Whether the user holds the network and may have edited it, so that no file identifies it."""
        return not isinstance(self.origin, OnDisk)

    @property
    def weights(self) -> str | None:
        """A digest of the weights, for a record. None if they were never fetched."""
        return self.origin.weights

    @property
    def identity(self) -> list[Any]:
        """All that the model's outputs depend on, as plain JSON for a key in its `cache`."""
        return [self.origin.identity, self.settings]

    @property
    def cache(self) -> Cache | MemoryCache:
        """Where to keep results: `json(kind, key, compute)` or `arrays(kind, key, compute)`, with the kind "fits".

        It is on disk while the model's files identify it, and keeps nothing while the user may change the model.
        """
        return self.origin.cache or MemoryCache()

    @property
    def framing_tokens(self) -> list[int]:
        """The ids of the special tokens that stand around a text."""
        return sorted(framing_tokens(self.origin.tokenizer()))


def _origin(model: Any, tokenizer: Any, device: object, dtype: object, trust: bool) -> "OnDisk | InMemory":
    if isinstance(model, OnDisk):
        return model
    from transformers import PreTrainedTokenizerBase

    from claimbench.models.in_memory import InMemory, take

    if is_name(model):
        files = on_disk(model, tokenizer, device, dtype, trust)
        return InMemory(files.name, lambda: files.load_apart(files.tokenizer()), files.tokenizer)
    origin = model if isinstance(model, InMemory) else InMemory.of(take(model, tokenizer))
    if origin is not model and not isinstance(tokenizer, PreTrainedTokenizerBase):
        raise InputError("a loaded model needs its loaded tokenizer: pass tokenizer=")
    if device != AUTO or dtype is not None:
        origin.refuse_another_setup(device, dtype)
    return origin


def embed(
    model: Any,
    texts: Sequence[Text],
    spans: Sequence[Span] | None = None,
    tokenizer: Any = None,
    *,
    device: Any = AUTO,
    dtype: Any = None,
    trust_remote_code: bool = False,
    **settings: Any,
) -> "np.ndarray":
    """Give one span's vector from each text at every layer, as a float32 array (texts, depth + 1, width).

    `model`, `tokenizer`, `device`, `dtype` and `trust_remote_code` are as in `Model`, and `texts`, `spans` and the
    `settings` as in its `hidden_states`. `model` may also be a `Model`. One that is given by name stays loaded until
    another is asked for, or its files change.
    """
    texts, spans = check_texts(texts, spans)  # before any download
    if is_name(model):
        given = names(model, tokenizer)
        folders = [Path(name).expanduser().resolve() for name in given if name]
        stamps = tuple(stamp(folder) for folder in folders if folder.is_dir())
        found: Model = _named(*given, stamps, devices(str(device))[0], check_dtype(dtype), trust_remote_code)
    else:
        found = Model(model, tokenizer, device=device, dtype=dtype)
    return found.hidden_states(texts, spans, **settings)


@lru_cache(maxsize=1)
def _named(name: str, tokenizer: str | None, _stamps: object, device: str, dtype: str, trust: bool) -> Model:
    (files := on_disk(name, tokenizer, device, dtype, trust)).checkpoint()  # so that a failed download is not kept
    return Model(files)
