"""A network that the user can reach and edit. It is measured as it is, with its hooks, adapters and precision."""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch
import transformers

from claimbench.errors import InputError, NotApplicable
from claimbench.files import same_folder
from claimbench.models.devices import AUTO, Runtime
from claimbench.models.finding import architecture
from claimbench.models.finding.source import Source, language_of_vocabulary, read_card, shipped_facts, stated_facts
from claimbench.models.finding.task_head import of_module
from claimbench.models.inference.network import Network
from claimbench.models.inference.preserving import preserved
from claimbench.models.loading.untrained import untrained_network
from claimbench.models.training.trainable import trainable_copy
from claimbench.support.cache import Cache, MemoryCache

_WITH_HEAD = ("MaskedLM", "CausalLM", "LMHeadModel", "ConditionalGeneration")


class InMemory:
    """The origin of a `Model` that no file identifies. `source` and `runtime` are those of a run that it is in."""

    def __init__(
        self,
        name: str,
        network: Callable[[], Network],
        tokenizer: Callable[[], Any],
        source: Source | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        self.name, self.network, self.tokenizer = name, cache(network), tokenizer
        self.known_source, self._runtime = source, runtime
        self.cache: Cache | MemoryCache | None = runtime.cache if runtime else None  # only in a run it stays as it is
        self.identity: list[Any] = [uuid.uuid4().hex]
        self.exposed: set[str] = set()  # "network" or "tokenizer", once the user has reached for it

    @classmethod
    def of(cls, network: Network, source: Source | None = None) -> "InMemory":
        return cls(network.name, lambda: network, lambda: network.tokenizer, source)

    @cached_property
    def source(self) -> Source:
        return self.known_source or self.describe(shipped_facts(), self.name)

    def describe(self, listed: Mapping[str, Mapping[str, Any]], name: str) -> Source:
        """Describe it under `name`. It has the facts of the model that it was loaded from, but not its figures."""
        inherited = [facts for each, facts in listed.items() if each == self.name or same_folder(each, self.name)]
        stated = [{key: facts[key] for key in facts.keys() - {"stands_for", "notes"}} for facts in inherited]
        stated += [dict(listed[name])] if name in listed and name != self.name else []
        with self.running() as network:
            module, depth = network.module, len(network.layers.read) - 1
        facts: dict[str, Any] = {"objective": architecture.objective_of(module), "size": int(module.num_parameters())}
        facts["targets"] = architecture.target_count(architecture.text_config(module.config))
        card = read_card(Path(module.name_or_path)) if module.name_or_path else {}
        facts |= stated_facts(card, stated, lambda: language_of_vocabulary(network.tokenizer.get_vocab()))
        return Source(name, self.name, layers=depth, multitask=architecture.is_multitask(module.config), **facts)

    @property
    def runtime(self) -> Runtime:
        if self._runtime:
            return self._runtime
        device, dtype = self.network().device, str(self.network().stack.dtype).removeprefix("torch.")
        return Runtime(MemoryCache(), "mps" if device.type == "mps" else str(device), dtype)

    def refuse_another_setup(self, device: object, dtype: object) -> None:
        """Raise InputError if the caller states a device or a precision that is not the model's."""
        kind, _, index = self.runtime.device.partition(":")
        for what, stated, allowed in (
            ("device", device, [self.runtime.device, kind, f"{kind}:{index or 0}"]),
            ("dtype", dtype, [self.runtime.dtype]),
        ):
            if stated is not None and (text := str(stated).removeprefix("torch.")) not in (AUTO, *allowed):
                raise InputError(
                    f"{what}={text} is not the {what} of the loaded model {self.name}, which is {allowed[0]}. "
                    f"A loaded model is measured as it is: leave {what} out, or change the model with its .to()"
                )

    @cached_property
    def weights(self) -> str | None:
        """A digest of the plain tensors that it holds. It tells versions apart in a record, and is no cache key."""
        found, module = hashlib.sha256(), self.network().module
        for name, tensor in (*module.named_parameters(), *module.named_buffers()):
            found.update(name.encode())
            if type(tensor.data) is torch.Tensor and not (tensor.is_meta or tensor.is_sparse or tensor.is_quantized):
                found.update(tensor.data.flatten().contiguous().cpu().view(torch.uint8).numpy().data)
        return found.hexdigest()

    @property
    def task_head(self) -> str | None:
        return of_module(self.network().module)

    @contextmanager
    def running(self) -> Iterator[Network]:
        """Give the network in evaluation mode, and afterwards put it and its tokenizer back as they were."""
        (network := self.network()).notice_changes()
        with preserved(network.module, network.tokenizer):
            yield network

    def untrained(self, seed: int) -> "InMemory":
        def build() -> Network:
            with self.running() as own:
                config, depth = own.module.config, len(own.layers.read) - 1
            if depth != (stated := architecture.depth(architecture.text_config(config))):
                raise NotApplicable(
                    f"{own.name} has {depth} layers, and an untrained model from its config has {stated}"
                )
            # If it can, it gets the class that its folder would get, and so the same weights.
            own_class = None if type(config).__module__.startswith("transformers.") else type(own.module)
            module, no_head = untrained_network(own.name, config, self.runtime, seed, own_class=own_class)
            return Network(own.name, own.tokenizer, module, own.no_head or no_head)

        found = InMemory(self.name, build, self.tokenizer, self.known_source, self._runtime)
        found.identity = [self.identity, "untrained", seed]
        return found

    def trainable_copy(self, dtype: str) -> Network:
        with self.running() as network:
            return trainable_copy(network, dtype)


def unwrapped(model: Any) -> Any:
    """Give the transformers model inside the wrappers of torch.compile, data parallelism and peft.

    peft's adapters stay in its layers, switched on or off as they are.
    """
    for inner in ("_orig_mod", "module"):
        if inner in getattr(model, "_modules", ()) and not isinstance(model, transformers.PreTrainedModel):
            return unwrapped(getattr(model, inner))
    if hasattr(model, "get_base_model"):
        if model.active_peft_config.is_prompt_learning:
            raise InputError("the model has an adapter that adds a prompt; only one that changes weights can run")
        return unwrapped(model.get_base_model())
    if not isinstance(model, transformers.PreTrainedModel):
        raise InputError(f"a model is a name, a folder or a transformers model, not a {type(model).__name__}")
    return model


def take(model: Any, tokenizer: Any) -> Network:
    module = unwrapped(model)
    name = str(module.name_or_path or type(module).__name__)
    try:
        architecture.head_class(name, module.config)
        if not any(each.__name__.endswith(_WITH_HEAD) for each in type(module).__mro__):
            raise NotApplicable(
                f"{name} has no head that predicts words: it is a {type(module).__name__}. "
                "Load it with AutoModelForMaskedLM or AutoModelForCausalLM"
            )
    except NotApplicable as reason:
        return Network(name, tokenizer, module, NotApplicable(str(reason)))
    return Network(name, tokenizer, module)
