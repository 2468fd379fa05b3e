"""A transformers model in memory, with what trial passes have shown of it: neither its config nor its class tells."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from claimbench.errors import InputError, NoHead, NotApplicable, NotApplicableHere
from claimbench.models.finding.architecture import is_masked, objective_of, text_config, text_stack
from claimbench.models.inference import linear_layers
from claimbench.models.inference.head import Head, find_head
from claimbench.models.inference.hooks import Hook, Inputs, call, count_hooks, has_own_code, skip_blocks
from claimbench.models.inference.layers import Layers, find_layers
from claimbench.models.quiet import explained
from claimbench.models.site import Batch, Site
from claimbench.models.text.reader import Reader
from claimbench.models.text.special_tokens import SpecialTokens
from claimbench.support.products import exact_float32

_POSITION_KEYS = ("max_position_embeddings", "max_encoder_position_embeddings", "max_seq_len")
# Families in which a block treats each token by itself from the attention's output projection on.
_BY_POSITION = (
    "bert",
    "roberta",
    "xlm-roberta",
    "distilbert",
    "mpnet",
    "gpt2",
    "gpt_neox",
    "llama",
    "mistral",
    "qwen2",
    "qwen3",
)
_TRIAL_LENGTH = 5  # odd, so that a network that pads its input shows it
_ROUNDING = 1e-4  # of a vector's length


@dataclass
class _Trials:
    """A doubt costs only time: it makes batches smaller, or adds a pass."""

    layers: Layers | str  # or why there are none
    head: Head | NotApplicable
    ignores_padding: bool  # convolutions and Fourier transforms pass over the attention mask
    looks_ahead: bool  # a token's vector depends on the tokens after it
    shares_prefixes: bool | None = None
    resumes: dict[int, bool] = field(default_factory=dict)  # by layer


@dataclass(eq=False)
class Network:
    """What `forward` runs. It leaves the module's mode to its caller."""

    name: str
    tokenizer: Any
    module: Any  # the transformers model
    no_head: NotApplicable | None = None  # why it cannot predict words
    is_from_files: bool = False  # claimbench made the module
    patches: list[tuple[Site, bool]] = field(default_factory=list)  # the open ones, and whether each takes the batch
    batch: Batch | None = None  # of the pass that is under way
    _is_on_trial: bool = False
    _trials: _Trials | None = None
    _tried: list[Any] = field(default_factory=list)  # how the module was built at that time

    @property
    def stack(self) -> Any:
        """The module that reads the sentence."""
        return text_stack(self.module)

    @property
    def device(self) -> torch.device:
        """The device for the inputs. Offloaded weights are on "meta", and their hooks move the inputs."""
        device = next(self.stack.parameters()).device
        return torch.device("cpu") if device.type == "meta" else device

    @property
    def limit(self) -> int:
        """The most tokens that a sentence may have."""
        stated = (getattr(text_config(self.stack.config), key, None) or 0 for key in _POSITION_KEYS)
        positions = next((count for count in stated if count > 0), sys.maxsize)  # XLNet says -1 for no limit
        embeddings = getattr(self.stack, "embeddings", None)
        # RoBERTa and its kin count positions from just past the padding index.
        skipped = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
        return int(min(self.tokenizer.model_max_length, positions - (0 if skipped is None else skipped + 1)))

    @property
    def longest_mixed(self) -> int:
        """The most tokens beside shorter texts. Past it, LongRoPE changes the positions of the whole batch."""
        rope = str(getattr(text_config(self.stack.config), "rope_parameters", None))
        lengths = re.findall(r"original_max_position_embeddings': (\d+)", rope) if "longrope" in rope else []
        return min(map(int, lengths), default=sys.maxsize)

    @property
    def vocabulary_size(self) -> int:
        """How many tokens have an embedding. Those that were added to the tokenizer alone lie past them."""
        config = text_config(self.stack.config)
        return int(getattr(config, "src_vocab_size", None) or config.vocab_size)

    @property
    def is_causal(self) -> bool:
        return not (self.trials.looks_ahead or is_masked(self.module.config))

    @property
    def layers(self) -> Layers:
        if isinstance(found := self.trials.layers, str):
            raise InputError(found)
        return found

    def head(self) -> Head:
        """Give the head that predicts words, or raise NoHead."""
        # Each error is a new one, since a traceback would keep the network alive.
        if isinstance(found := self.no_head or self.trials.head, NotApplicable):
            raise InputError(str(found)) if isinstance(found, NotApplicableHere) else NoHead(str(found))
        if not (self.is_causal or is_masked(self.module.config)):  # XLNet would read the word that it predicts
            raise NoHead(f"{self.name} has no masked-LM head, and is not causal either: it sees the words that follow")
        if not self.is_causal and self.tokenizer.mask_token is None:
            raise NoHead(f"{self.name} has no mask token")
        return found

    def reader(self, **settings: Any) -> Reader:
        special = SpecialTokens(self.tokenizer, text_config(self.stack.config), self.vocabulary_size)
        return Reader(self.name, special, self.limit, self.is_causal, **settings)

    def padded(self, sentences: Sequence[Sequence[int]]) -> dict[str, Tensor]:
        """Pad on the right, whatever the tokenizer was saved with: left padding would shift GPT-2's positions."""
        width, pad = max(map(len, sentences)), self.tokenizer.pad_token_id or 0
        pad = pad if pad < self.vocabulary_size else 0  # it is masked, so any token with an embedding will do
        ids = [[*own, *[pad] * (width - len(own))] for own in sentences]
        mask = [[1] * len(own) + [0] * (width - len(own)) for own in sentences]
        device = self.device
        return {"input_ids": torch.tensor(ids, device=device), "attention_mask": torch.tensor(mask, device=device)}

    @contextmanager
    def fast_products(self, mask: Tensor | None = None, layer: int = -1, read: Sequence[int] = ()) -> Iterator[None]:
        """Give the context for a pass. With its attention `mask`, the states of padding are not computed.

        If `layer` is the last that counts, and only the tokens at the places `read` do, its MLP leaves out the others.
        """
        mask = mask if self.trials.ignores_padding else None
        may_gain = self.device.type == "cpu" and linear_layers.has_gain(self.layers.width, self.stack.dtype, mask)
        # Code that the user has put into a loaded model computes exactly as it is written.
        if not may_gain or ((is_own := has_own_code(self.module)) and not self.is_from_files):
            yield
            return
        with linear_layers.Redirecting(mask) as products, ExitStack() as hooks:
            if read and not is_own and self._ends_by_position(layer := self.layers.number(layer)):
                projection, _ = self.layers.parts[layer - 1]
                hooks.enter_context(
                    projection.register_forward_pre_hook(lambda _, given: products.keep_only(given[0].shape[:-1], read))
                )
            yield

    def _ends_by_position(self, layer: int) -> bool:
        """Whether no token reads another after this layer's attention. A hook may, or a patch of the layer."""
        is_known = layer and self.layers.parts and self.module.config.model_type in _BY_POSITION
        return bool(is_known) and count_hooks(self.module) == sum(site.layer < layer for site, _ in self.patches)

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """Keep the caller's gradient mode, autocast and TF32 from a pass."""
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False), exact_float32():
            yield

    @contextmanager
    def patch(self, site: Site, edit: Callable[..., Tensor]) -> Iterator[None]:
        """Apply an edit as `Model.patch` describes it. The trials must have been made."""
        hook, takes_batch = self.layers.hook(site, to_edit=True), _required_arguments(edit) == 2

        def editing(state: Tensor) -> Tensor:
            if self._is_on_trial or not takes_batch:
                return state if self._is_on_trial else edit(state)
            if self.batch is None:
                raise InputError("an edit that takes the batch works only in the methods of the Model that it patches")
            return edit(state, replace(self.batch, device=state.device))

        self.patches.append(opened := (replace(site, layer=self.layers.number(site.layer)), takes_batch))
        try:
            with hook.editing(editing), torch.compiler.set_stance("force_eager"):
                yield
        finally:
            self.patches.remove(opened)

    def resuming(self, layer: int, state: Tensor) -> AbstractContextManager[None]:
        """Give the context in which a pass starts from this layer's output."""
        results = self.layers.block_results
        return skip_blocks(self.layers.blocks[:layer], (state, *[None] * (results - 1)) if results else state)

    def can_resume(self, layer: int) -> bool:
        """Try it out, since blocks may also hand on something else, such as keys and values."""
        if layer not in (known := self.trials.resumes):
            known[layer], layers = False, self.layers
            with self._on_trial() as (inputs, _), suppress(LookupError, TypeError, ValueError, AttributeError):
                _, (state, top) = call(self.stack, inputs, [Hook(layers.blocks[layer - 1]), layers.read[-1]])
                with self.resuming(layer, state):
                    is_same = _close(top, call(self.stack, inputs, layers.read[-1:])[1][0], _ROUNDING)
                known[layer] = is_same and layers.edit[layer] == Hook(layers.blocks[layer - 1])
        return known[layer]

    def notice_changes(self) -> None:
        """Forget the trials if the user has rebuilt the module since. A hook moves no layer, and so does not count."""
        modules = [(each, vars(each).get("forward")) for each in self.module.modules()]
        built = [modules, self.stack.dtype, repr(vars(self.stack.config))]
        if built != self._tried and not self.patches:
            self._trials, self._tried = None, built

    @property
    def trials(self) -> _Trials:
        """All that a user's hook can see is tried at once, so that it sees trial passes in one call only."""
        if self._trials is None:
            with self._on_trial() as (alone, continued):
                self._trials = self._try_out(alone, continued)
        return self._trials

    @contextmanager
    def _on_trial(self) -> Iterator[tuple[Inputs, Inputs]]:
        """Give a made-up sentence; and the same with each of two ends, first as padding and then as part of it."""
        size = min(self.vocabulary_size, len(self.tokenizer)) if self.tokenizer else self.vocabulary_size
        generator = torch.Generator().manual_seed(0)
        drawn = torch.randint(size // 4, size, (3, _TRIAL_LENGTH), generator=generator, device="cpu")
        ids = torch.stack([torch.cat([drawn[0], end]) for end in [*drawn[1:]] * 2])
        mask = torch.ones_like(ids)
        mask[:2, _TRIAL_LENGTH:] = 0
        continued = {"input_ids": ids.to(self.device), "attention_mask": mask.to(self.device)}
        self._is_on_trial = True
        try:
            with self.measuring():
                yield {name: each[:1, :_TRIAL_LENGTH].contiguous() for name, each in continued.items()}, continued
        finally:
            self._is_on_trial = False

    def _try_out(self, alone: Inputs, continued: Inputs) -> _Trials:
        stack, failure = self.stack, "cannot be run on text alone"
        if stack.dtype != torch.float32:  # some families have layers that need it
            failure += ", or needs --dtype=float32"
        head = self.no_head or find_head(self.name, self.module, stack, alone)
        try:
            with explained(self.name, failure):
                layers: Layers | str = find_layers(self.name, stack, alone)
        except InputError as reason:
            if not isinstance(head, Head):
                raise
            layers = str(reason)  # it can still score texts

        def observed(inputs: Inputs) -> Tensor:
            states = call(stack, inputs, layers.read)[1] if isinstance(layers, Layers) else [head.every_logit(inputs)]  # type: ignore[union-attr]
            return torch.stack([state[:, :_TRIAL_LENGTH].float().cpu() for state in states], dim=1)

        with explained(self.name, failure):
            together, [unpadded] = observed(continued), observed(alone)
        # Rows of one batch round alike in any precision, but batches of two shapes do not.
        between_batches = max(_ROUNDING, 4 * torch.finfo(stack.dtype).eps)
        ignores_padding = _close(together[0], together[1], _ROUNDING) and _close(together[0], unpadded, between_batches)
        looks_ahead = not _close(together[2], together[3], _ROUNDING)
        if looks_ahead and (count_hooks(self.module) or together.isnan().any()):  # noise would look the same
            looks_ahead = objective_of(self.module) != "causal"
        return _Trials(layers, head, ignores_padding, looks_ahead)


def _close(one: Tensor, other: Tensor, share: float) -> bool:
    return bool(((one - other).norm(dim=-1) <= share * one.norm(dim=-1)).all())


def _required_arguments(edit: Callable[..., Tensor]) -> int:
    with suppress(ValueError):  # torch's own functions have no signature
        given = inspect.signature(getattr(edit, "forward", edit)).parameters.values()
        return sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in given)
    return 1
