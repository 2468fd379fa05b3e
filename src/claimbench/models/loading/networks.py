"""A checkpoint's weights, or random ones of its shape, as a network on its device."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from accelerate import init_empty_weights
from torch.utils._python_dispatch import TorchDispatchMode

from claimbench.errors import InputError
from claimbench.models import model_args
from claimbench.models.devices import is_out_of_memory, usable_gpus
from claimbench.models.finding.architecture import read_config
from claimbench.models.finding.checkpoint import Checkpoint
from claimbench.models.inference.preserving import name_outputs
from claimbench.models.loading.adapters import merge_adapter, without_adapter
from claimbench.models.loading.bfloat16_weights import compute_in_float32
from claimbench.models.quiet import explained

_LARGEST_ON_HOST = 10**9  # parameters of an untrained model

Builder = Callable[..., Any]  # a config and a `dtype` -> a network with random weights


class _DrawingOnHost(TorchDispatchMode):
    """Draws every tensor on the CPU in float32, since each device and precision has its own random numbers."""

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operation.overloadpacket not in (torch.ops.aten.normal_, torch.ops.aten.uniform_):
            return operation(*args, **kwargs or {})
        drawn = torch.empty_like(args[0], dtype=torch.float32, device="cpu")
        return args[0].copy_(operation(drawn, *args[1:], **kwargs or {}))


def load_network(
    name: str,
    checkpoint: Checkpoint,
    auto_class: Any,
    dtype: str = "float32",
    trust_remote_code: bool = False,
    device: str = "cpu",
    arguments: Mapping[str, Any] | None = None,
    in_bfloat16: bool = False,
) -> tuple[Any, set[str]]:
    """Load the model with one of transformers' Auto classes, merge any adapter, and name the weights that it lacks.

    With `in_bfloat16`, its weights are held in that precision while it computes in float32.
    """
    config = read_config(name, checkpoint.base, trust_remote_code)
    build = partial(auto_class.from_config, trust_remote_code=trust_remote_code)
    buffers = _exact_buffers(name, config, build) if in_bfloat16 else None
    settings = {
        "config": config,
        "dtype": getattr(torch, dtype) if buffers is None else torch.bfloat16,
        "trust_remote_code": trust_remote_code,
        "use_kernels": False,  # else transformers may download kernels, which are code, at any change of mode
        "device_map": None if device == "cpu" else {"": device},
        **model_args.for_transformers(arguments or {}),
    }
    failure = f"cannot be loaded{' with these --model-arg' * bool(arguments)}"
    with explained(name, failure), _with_remedy(name, device), without_adapter(checkpoint.base) as (folder, within):
        model, report = auto_class.from_pretrained(folder, output_loading_info=True, **settings | within)
    if checkpoint.adapter and device != "meta":
        if is_quantized_or_offloaded(model):
            raise InputError(f"model {name} is an adapter, which cannot be merged into quantized or offloaded weights")
        merge_adapter(name, model, checkpoint.adapter)
    if buffers is not None:
        compute_in_float32(model, buffers)
    return model, set(report["missing_keys"])


def untrained_network(
    name: str, config: Any, build: Builder, dtype: str, device: str, seed: int, in_bfloat16: bool = False
) -> Any:
    """Build a network with random weights, since init_weights() changes nothing on a loaded one.

    It is built on the host unless it is large. Either way it gets the same random numbers on every device.
    With `in_bfloat16`, its weights are held in that precision while it computes in float32.
    """
    is_large = device != "cpu" and _empty(name, config, build).num_parameters() > _LARGEST_ON_HOST
    built_on, buffers = torch.device(device if is_large else "cpu"), None
    if in_bfloat16:
        buffers = _exact_buffers(name, config, build)
    gpus = usable_gpus() if device.startswith("cuda") else []
    with explained(name), _with_remedy(name, device), torch.random.fork_rng(devices=gpus):
        torch.manual_seed(seed)
        with built_on, _DrawingOnHost() if is_large or buffers is not None else nullcontext():
            model = build(copy.deepcopy(config), dtype=getattr(torch, dtype) if buffers is None else torch.bfloat16)
        model.to(device)
    name_outputs(model)
    if buffers is not None:
        compute_in_float32(model, buffers)
    return model.eval()


def _exact_buffers(name: str, config: Any, build: Builder) -> dict[str, torch.Tensor] | None:
    """Give the buffers that `compute_in_float32` needs, or None if the weights cannot be held in bfloat16."""
    empty = _empty(name, config, build)
    # A frozen weight is computed, like Marian's table of positions. In bfloat16 it would be rounded.
    return dict(empty.named_buffers()) if all(weight.requires_grad for weight in empty.parameters()) else None


def _empty(name: str, config: Any, build: Builder) -> Any:
    """Build the network in float32, with buffers but no weights."""
    with explained(name), torch.random.fork_rng(devices=[]), init_empty_weights(include_buffers=False):
        return build(copy.deepcopy(config), dtype=torch.float32)


def is_quantized_or_offloaded(model: Any) -> bool:
    is_packed = any(type(module).__module__.startswith("torch.ao.nn.quantized") for module in model.modules())
    is_special = any(weight.is_meta or type(weight) is not torch.nn.Parameter for weight in model.parameters())
    return bool(getattr(model, "is_quantized", False)) or is_packed or is_special


@contextmanager
def _with_remedy(name: str, device: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            f"model {name} does not fit in the free memory of {device}: stop what else uses it, "
            "or pass --dtype=bfloat16 or --model-arg=device_map=auto"
        ) from error
