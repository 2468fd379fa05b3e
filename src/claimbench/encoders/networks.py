"""A checkpoint's weights, or random ones of its shape, as a network on its device."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from accelerate import init_empty_weights
from torch.utils._python_dispatch import TorchDispatchMode

from claimbench.encoders import model_args
from claimbench.encoders.adapters import merge_adapter, without_adapter
from claimbench.encoders.architecture import read_config
from claimbench.encoders.checkpoint import Checkpoint
from claimbench.encoders.compact import compute_in_float32
from claimbench.encoders.devices import is_out_of_memory
from claimbench.encoders.quiet import explained
from claimbench.errors import InputError

_LARGEST_HOST_TWIN = 10**9  # parameters


class _DrawingOnHost(TorchDispatchMode):
    """Each device and precision has its own random numbers. These are the CPU's in float32, one tensor at a time."""

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operation.overloadpacket not in (torch.ops.aten.normal_, torch.ops.aten.uniform_):
            return operation(*args, **kwargs or {})
        drawn = torch.empty_like(args[0], dtype=torch.float32, device="cpu")
        return args[0].copy_(operation(drawn, *args[1:], **kwargs or {}))


def input_device(network: Any) -> torch.device:
    """Weights that a device map has offloaded are on "meta", and their hooks move the inputs."""
    device = next(network.parameters()).device
    return torch.device("cpu") if device.type == "meta" else device


def load_network(
    name: str,
    checkpoint: Checkpoint,
    auto_class: Any,
    dtype: str = "float32",
    trust_remote_code: bool = False,
    device: str = "cpu",
    arguments: Mapping[str, Any] | None = None,
    frozen: bool = False,
) -> tuple[Any, set[str]]:
    """The model as one of transformers' Auto classes builds it, with any adapter merged; and the weights it lacks.

    `frozen` promises that it will not be trained.
    """
    config = read_config(name, checkpoint.base, trust_remote_code)
    may_be_compact = frozen and not arguments
    buffers = _buffers_if_compact(name, checkpoint, auto_class, dtype, trust_remote_code) if may_be_compact else None
    settings = {
        "config": config,
        "dtype": getattr(torch, dtype) if buffers is None else torch.bfloat16,
        "trust_remote_code": trust_remote_code,
        "use_kernels": False,  # else transformers may download kernels, which are code, at any change of mode
        "device_map": None if device == "cpu" else {"": device},
        **model_args.for_transformers(arguments or {}),
    }
    failure = f"cannot be loaded{' with these --model-arg' * bool(arguments)}"
    with explained(name, failure), _with_remedy(name, device), without_adapter(checkpoint.base) as folder:
        model, report = auto_class.from_pretrained(folder, output_loading_info=True, **settings)
    if checkpoint.adapter and device != "meta":
        if is_quantized_or_offloaded(model):
            raise InputError(f"model {name} is an adapter, which cannot be merged into quantized or offloaded weights")
        merge_adapter(name, model, checkpoint.adapter)
    if buffers is not None:
        compute_in_float32(model, buffers)
    return model, set(report["missing_keys"])


def untrained_network(
    name: str, checkpoint: Checkpoint, auto_class: Any, dtype: str, trust_remote_code: bool, device: str, seed: int
) -> Any:
    """From the config, since init_weights() changes nothing on a loaded model. It is never quantized.

    It is built on the host unless it is large. Either way it gets the same random numbers on every device.
    """
    setup = (name, checkpoint, auto_class)
    is_large = device != "cpu" and _empty(*setup, trust_remote_code).num_parameters() > _LARGEST_HOST_TWIN
    place, buffers = torch.device(device if is_large else "cpu"), _buffers_if_compact(*setup, dtype, trust_remote_code)
    precision = getattr(torch, dtype) if buffers is None else torch.bfloat16
    config = read_config(name, checkpoint.base, trust_remote_code)
    cards = [place] if place.type == "cuda" else []
    with explained(name), _with_remedy(name, device), torch.random.fork_rng(devices=cards):
        torch.manual_seed(seed)
        with place, _DrawingOnHost() if is_large or buffers is not None else nullcontext():
            model = auto_class.from_config(config, dtype=precision, trust_remote_code=trust_remote_code)
        model.to(device)
    if buffers is not None:
        compute_in_float32(model, buffers)
    return model


def is_quantized_or_offloaded(model: Any) -> bool:
    return bool(getattr(model, "is_quantized", False)) or any(weight.is_meta for weight in model.parameters())


def _buffers_if_compact(
    name: str, checkpoint: Checkpoint, auto_class: Any, dtype: str, trust_remote_code: bool
) -> dict[str, torch.Tensor] | None:
    """What `compute_in_float32` needs, or None if the weights are to be held in `dtype`."""
    if dtype != "float32" or not checkpoint.can_stay_compact():
        return None
    empty = _empty(name, checkpoint, auto_class, trust_remote_code)
    # A frozen weight is computed, like Marian's table of positions. In bfloat16 it would be rounded.
    return dict(empty.named_buffers()) if all(weight.requires_grad for weight in empty.parameters()) else None


def _empty(name: str, checkpoint: Checkpoint, auto_class: Any, trust_remote_code: bool) -> Any:
    """In float32, with buffers but no weights."""
    config = read_config(name, checkpoint.base, trust_remote_code)
    with explained(name), torch.random.fork_rng(devices=[]), init_empty_weights(include_buffers=False):
        return auto_class.from_config(config, dtype=torch.float32, trust_remote_code=trust_remote_code)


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
