"""The head for a task such as classification. No built-in claim reads it, so the gate asks whether it has changed."""

import hashlib
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest import mock

from claimbench.models.finding.checkpoint import ADAPTER_CONFIG, CONFIG, Checkpoint, read_json

TASKS = ("Classification", "QuestionAnswering", "MultipleChoice", "NextSentencePrediction")  # ends of class names
_ADAPTER_TASKS = ("SEQ_CLS", "TOKEN_CLS", "QUESTION_ANS")


def of_module(module: Any) -> str | None:
    """Digest the task head of a transformers model, or give None if it has none."""
    if not any(each.__name__.endswith(TASKS) for each in type(module).__mro__):
        return None
    tensors = {name: each.detach for name, each in module.named_parameters() if not each.is_meta}
    return _digest(tensors, module.config.id2label or {})


def of_checkpoint(name: str, checkpoint: Checkpoint) -> str | None:
    """Give the same digest from a checkpoint's files, without building the model."""
    config = read_json(name, checkpoint.base / CONFIG)
    task = read_json(name, checkpoint.adapter / ADAPTER_CONFIG).get("task_type") if checkpoint.adapter else None
    if not (task in _ADAPTER_TASKS or any(each.endswith(TASKS) for each in config.get("architectures") or ())):
        return None
    import torch
    from safetensors import safe_open

    tensors: dict[str, Callable[[], Any]] = {}
    with ExitStack() as stack:
        for path in checkpoint.weight_files():
            if path.suffix == ".safetensors":
                stored = stack.enter_context(safe_open(path, "pt"))
                own = {key: partial(stored.get_tensor, key) for key in stored.offset_keys()}
            else:
                own = {key: each.detach for key, each in torch.load(path, "cpu", weights_only=True).items()}
            tensors |= {key.removeprefix("base_model.model."): read for key, read in own.items()}
        return _digest(tensors, config.get("id2label") or {})


def _digest(tensors: Mapping[str, Callable[[], Any]], labels: Mapping[Any, str]) -> str:
    """Digest the labels' names, the pooler, and all outside the body, which is the part with the most tensors."""
    import torch

    [(body, _)] = Counter(name.partition(".")[0] for name in tensors).most_common(1)
    named = sorted((int(index), label) for index, label in labels.items() if label != f"LABEL_{index}")
    found = hashlib.sha256(repr(named).encode())
    for name in sorted(name for name in tensors if name.partition(".")[0] != body or ".pooler." in name):
        # In bfloat16, so that a model that is loaded in that precision has the head of its files.
        found.update(tensors[name]().to("cpu", torch.bfloat16).float().contiguous().numpy().tobytes())
    return found.hexdigest()[:16]


@contextmanager
def noting_heads() -> Iterator[list[str]]:
    """Give a list that ends up with the digest of each task head that ran inside the block, whoever loaded it."""
    heads, ran = list[str](), set[Any]()
    if not (modeling := sys.modules.get("transformers.modeling_utils")):
        yield heads
        return
    call = modeling.PreTrainedModel.__call__

    def noting(module: Any, *args: Any, **kwargs: Any) -> Any:
        output = call(module, *args, **kwargs)
        ran.add(module)
        return output

    # A global forward hook would count as an edit of the user's, and switch off padding and shared prefixes.
    with mock.patch.object(modeling.PreTrainedModel, "__call__", noting):
        yield heads
    heads += sorted(filter(None, map(of_module, ran)))
