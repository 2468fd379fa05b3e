"""`claimbench.Model`: all that a study needs from a model. Importing this module does not import torch."""

import copy
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from claimbench.corpora.spans import Span
from claimbench.models.arguments import (
    check_dtype,
    check_language,
    check_pooling,
    check_targets,
    check_texts,
    is_name,
    names,
    refuse_problems,
)
from claimbench.models.devices import AUTO, devices, precision
from claimbench.models.finding.source import Source, describe, shipped_facts
from claimbench.models.loading import last_used
from claimbench.models.runtime import Runtime
from claimbench.support.cache import Cache, MemoryCache

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from claimbench.models.inference.likelihood.scoring import Scorer
    from claimbench.models.inference.likelihood.tokens import TextTokens
    from claimbench.models.inference.loaded_model import LoadedModel
    from claimbench.models.inference.prediction import Predictor


class Model:
    """A language model with its tokenizer.

    Args:
        model: NAME[@REVISION] on the hub, a folder, or a loaded transformers model. A loaded one is used in place,
            with its hooks, masks and adapters, and each call leaves it and its tokenizer as they were.
        tokenizer: The loaded model's tokenizer. With a name or a folder, another name or folder, or None.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps". A loaded model that is elsewhere is refused.
        dtype: "auto" (the default, as in a run), "float32", "bfloat16" or "float16". A loaded model in another
            precision is refused.
        pooling: "mean", "first" or "last": which of a word's tokens give its vector.
        trust_remote_code: Whether a model that is given by name may run code of its own.
        start_token: Whether a causal model's texts open with its start token.
        echo: Whether each text is fed twice, and the word is read in the second copy.
        prefix: What goes before each text. By default that is what a run puts there, such as T5's task.
        language: The texts' language, for a model whose tokenizer flags it. By default the tokenizer's own flag stays.
    """

    in_place = True  # the network is an object that the user can reach and edit, so no file identifies it
    pooling, start_token, echo = "mean", True, False
    prefix: str | None = None
    language: str | None = None
    runtime: Runtime
    _patched: "LoadedModel | None" = None
    _patch_cache: MemoryCache | None = None
    _held: "Model | None" = None  # in a run, the caller's own object
    _examined: "LoadedModel | None" = None  # in a run, where the network stays the same from call to call

    def __init__(
        self,
        model: Any,
        tokenizer: Any = None,
        *,
        device: Any = AUTO,
        dtype: Any = None,
        pooling: str = "mean",
        trust_remote_code: bool = False,
        start_token: bool = True,
        echo: bool = False,
        prefix: str | None = None,
        language: str | None = None,
    ) -> None:
        from claimbench.models.loading import from_object
        from claimbench.models.loading.from_files import Loader

        self.pooling, self.start_token, self.echo = check_pooling(pooling), start_token, echo
        self.prefix, self.language = prefix, check_language(language)
        if is_name(model):
            name, tokenizer = names(model, tokenizer)
            source, on = describe(name, tokenizer=tokenizer, for_run=False), devices(str(device))[0]
            in_dtype = precision(check_dtype(dtype), source.stored, on)
            self._loaded = Loader(source.name, source.checkpoint(), on, in_dtype, trust_remote_code).load()
        else:
            self._loaded = model._network() if isinstance(model, Model) else from_object.take(model, tokenizer)
            from_object.refuse_another_setup(self._loaded, device, dtype)
        self.name, self.runtime = self._loaded.name, Runtime(MemoryCache())

    def __repr__(self) -> str:
        return f"<Model {self.name}>"

    @property
    def network(self) -> Any:
        """The transformers model. If it was given by name, it has its head for predicting words where there is one."""
        return (self._patched or self._network()).network

    @property
    def tokenizer(self) -> Any:
        return (self._patched or self._network()).tokenizer

    @property
    def depth(self) -> int:
        """The number of layers. The embedding output is layer 0, and the last layer has this number."""
        with self.running() as loaded:
            return loaded.behaviour.depth

    @property
    def dtype(self) -> str:
        """The precision that it computes in, such as "float32"."""
        from claimbench.models.loading.from_object import dtype_of

        return dtype_of(self._loaded)

    def hidden_states(
        self,
        texts: Sequence[str],
        spans: Sequence[Span],
        *,
        pooling: str | None = None,
        start_token: bool | None = None,
        echo: bool | None = None,
        prefix: str | None = None,
        language: str | None = None,
    ) -> "np.ndarray":
        """Give one word's vector from each text at every layer, as a float32 array (texts, depth + 1, width).

        `spans` has the word's (start, end) in characters for each text. The keyword arguments take the place of the
        model's own for this call. A word that the model cannot represent raises InputError.
        """
        import numpy as np

        from claimbench.encoders.input_format import echoed

        texts, spans = check_targets(texts, spans)
        pooling, echo = check_pooling(pooling or self.pooling), self.echo if echo is None else echo
        with self.running() as loaded:
            behaviour, source = loaded.behaviour, self.source if self._examined or not self.in_place else None
            is_causal = source.objective == "causal" if source else not behaviour.looks_ahead
            starts = is_causal and (self.start_token if start_token is None else start_token)
            prefix = self._prefix(loaded, prefix)
            language = check_language(language) or self.language or (source.only_language if source else None)
            align = partial(loaded.align, prefix=prefix, start_token=starts, language=language)
            vectors = np.empty((len(texts), behaviour.depth + 1, behaviour.width), np.float32)
            if texts:
                aligned = echoed(align, texts, spans) if echo else align(texts, spans)
                refuse_problems(self.name, aligned.problems, texts, spans)
                for indexes, batch in loaded.word_vectors(aligned, range(behaviour.depth + 1), pooling):
                    vectors[indexes] = batch
        return vectors

    def loglikelihood(self, texts: Sequence[str], spans: Sequence[Span] | None = None) -> "np.ndarray":
        """Give each text's log-likelihood: natural logarithms, summed over its tokens, as a float array (texts,).

        A causal model reads its start token first, so that every token of the text is scored; no end token is. A
        masked model gives the pseudo-log-likelihood in which a word's later tokens are masked too.

        With `spans`, which has a (start, end) in characters for each text, only the tokens there are summed.

        Raises InputError for a model without a head that predicts words, for a text that is empty or too long, and
        for a span that cuts a token or has an unknown one.
        """
        texts, spans = check_texts(texts, spans)
        with self._scorer() as scorer:
            return scorer.loglikelihood(texts, spans)

    def likeliest(self, gaps: Sequence[tuple[str, str]], count: int = 5) -> list[list[str]]:
        """Give the `count` likeliest tokens for each gap, best first and without their spaces.

        A gap is the text before a word and the text after it. A causal model does not see the latter.
        """
        with self._scorer() as scorer:
            return scorer.likeliest(gaps, count)

    def tokenize(self, texts: Sequence[str], spans: Sequence[Span] | None = None) -> list["TextTokens"]:
        """Give each text's token `ids` as `loglikelihood` reads them, and any `problem` that bars a score."""
        texts, spans = check_texts(texts, spans)
        with self._scorer() as scorer:
            return scorer.tokens(texts, spans)

    @contextmanager
    def _scorer(self) -> Iterator["Scorer"]:
        from claimbench.models.inference.likelihood.scoring import Scorer

        with self.running() as loaded:
            yield Scorer(loaded, self._prefix(loaded, None))

    def _prefix(self, loaded: "LoadedModel", given: str | None) -> str:
        has_source = self._examined or not self.in_place
        listed = self.source.prefix if has_source else shipped_facts().get(loaded.name, {}).get("prefix", "")
        return next(each for each in (given, self.prefix, listed) if each is not None)

    @contextmanager
    def patch(self, layer: int, edit: Callable[["Tensor"], "Tensor"]) -> Iterator[None]:
        """Inside the block, a layer's output is `edit(states)`, and the layers above read that.

        `states` is a tensor (texts, tokens, width), and `edit` returns one of the same shape. In `hidden_states` and
        `loglikelihood` it gets batches of one length, in any order and without padding. Layer 0 is the embedding
        output, and negative layers count from the top.
        """
        from claimbench.models.inference.layer_hooks import choose_hook
        from claimbench.models.inference.preserving import uncompiled

        outer = self._patched, self._patch_cache
        with self.running() as loaded:
            hook = choose_hook(self.name, loaded.layer_hooks, layer)
            patched = copy.copy(loaded)  # it keeps what the trial passes found, so that none of them reaches the edit
            patched.behaviour = replace(loaded.behaviour, ignores_padding=False)
        self._patched, self._patch_cache = patched, MemoryCache()
        try:
            with hook.editing(edit), uncompiled():
                yield
        finally:
            self._patched, self._patch_cache = outer

    # The rest is for studies and for the runner.

    @cached_property
    def source(self) -> Source:
        """The facts about the model, such as its `layers`, `objective` and `language`."""
        return self.describe(shipped_facts())

    def describe(self, listed: Mapping[str, Mapping[str, Any]]) -> Source:
        """Find the facts about a model that is used in place. `listed` has those of a profile, by model."""
        from claimbench.models.loading import from_object

        return from_object.describe(self._loaded, self.depth, listed, self.name)

    @property
    def cache(self) -> Cache | MemoryCache:
        """Where to keep what is computed from the model. It is on disk only while the model's files identify it."""
        if self._patch_cache:
            return self._patch_cache
        return MemoryCache() if self.in_place and not self._examined else self.runtime.cache

    @cached_property
    def identity(self) -> list[Any]:
        """All that the model's outputs depend on, as a key in its `cache`."""
        return [uuid.uuid4().hex]

    @cached_property
    def weights(self) -> str | None:
        """The digest of the weights, for the record. None if they were never fetched."""
        from claimbench.models.loading.from_object import weights_digest

        return weights_digest(self.network)

    @property
    def framing_tokens(self) -> list[int]:
        """The ids of the special tokens that stand around a text."""

        def compute() -> list[int]:
            from claimbench.models.inference.word_positions import framing_tokens

            return sorted(framing_tokens(self.tokenizer))

        return list(self.cache.json("models", ["framing tokens", self.identity], compute))

    @property
    def parameter_count(self) -> int:
        return self.source.size

    @property
    def bytes_per_weight(self) -> float:
        return self.network.dtype.itemsize

    @contextmanager
    def running(self, untrained_seed: int | None = None) -> Iterator["LoadedModel"]:
        """Give the network, ready for forward passes; or with a seed, an untrained model of the same shape."""
        with self._ready() if untrained_seed is None else nullcontext(self._untrained(untrained_seed)) as loaded:
            yield loaded

    def predictor(self) -> "Predictor":
        """Give the scorer of words in gaps, for use in a run. Raises NotApplicable if the model has no head."""
        from claimbench.models.inference.heads import predictor, require_head

        with self.running() as loaded:
            return predictor(require_head(loaded))

    def trainable_copy(self, dtype: str) -> "LoadedModel":
        """Give a copy with its head, in this precision. Raises NotApplicable if there can be none."""
        from claimbench.models.training.copying import trainable_copy

        last_used.unload()
        with self.running():
            return trainable_copy(self.predictor().loaded, dtype)

    def on_unload(self, forget: Callable[[], None]) -> None:
        """Have `forget` called when the network is freed, so that a study can drop what refers to it."""
        last_used.on_unload(forget)

    def require_room(self) -> None:
        """Refuse a model that does not fit on its device."""

    def fetch(self) -> None:
        """Download what is missing."""

    def check(self) -> None:
        """Refuse a model that cannot be run."""

    @contextmanager
    def in_run(self, name: str) -> Iterator["Model"]:
        """Give this model under `name` for one run, during which it does not change and results may be cached."""
        from claimbench.models.loading.from_object import device_of

        model = Model(self)
        model.name, model._examined = name, replace(model._loaded, name=name)
        model.runtime, model._held = Runtime(MemoryCache(), device_of(model._loaded), model.dtype), self
        with model.running():
            yield model

    @contextmanager
    def lent(self, pooling: str) -> Iterator["Model"]:
        """Give this model to a function of the user's. What that changes must reach no other case, nor the cache."""
        model, held = _Lent(self), self._held or self
        model.name, model.source, model._patched = self.name, self.source, held._patched
        model.prefix = self.source.prefix if held.prefix is None else held.prefix
        model.language = held.language or self.source.only_language
        model.pooling = pooling if held.pooling == Model.pooling else held.pooling
        model.start_token, model.echo = held.start_token, held.echo
        try:
            with self.running():
                yield model
        finally:
            if model.was_opened and not self.in_place:
                last_used.unload()

    def _network(self) -> "LoadedModel":
        return self._loaded

    @contextmanager
    def _ready(self) -> Iterator["LoadedModel"]:
        from claimbench.models.inference.preserving import preserved

        # The user may have edited the network since the last call, so it is tried out anew.
        loaded = self._patched or self._examined or replace(self._loaded)
        with preserved(loaded.network, loaded.tokenizer):
            yield loaded

    def _untrained(self, seed: int) -> "LoadedModel":
        from claimbench.models.loading.from_object import untrained_like

        return last_used.keep(f"{self.identity} {seed}", partial(untrained_like, self._loaded, self.depth, seed))


class _Lent(Model):
    """A model that notes whether its network or its tokenizer was reached for, and so may have been changed."""

    was_opened = False

    def __getattribute__(self, name: str) -> Any:
        if name in ("network", "tokenizer"):
            self.was_opened = True
        return super().__getattribute__(name)
