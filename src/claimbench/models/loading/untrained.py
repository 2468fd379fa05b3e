"""A network with random weights, built from a config, since init_weights() changes nothing on a loaded one."""

import copy
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from claimbench.errors import NotApplicable
from claimbench.models.devices import Runtime, usable_gpus
from claimbench.models.finding.architecture import head_class, headless_class, is_masked, text_stack
from claimbench.models.inference.preserving import name_outputs
from claimbench.models.loading.bfloat16_weights import Builder, compute_in_float32, exact_buffers, without_weights
from claimbench.models.quiet import explained

_LARGEST_ON_HOST = 10**9  # parameters


class _DrawingOnHost(TorchDispatchMode):
    """Draws every tensor on the CPU in float32, since each device and precision has its own random numbers."""

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if operation.overloadpacket not in (torch.ops.aten.normal_, torch.ops.aten.uniform_):
            return operation(*args, **kwargs or {})
        drawn = torch.empty_like(args[0], dtype=torch.float32, device="cpu")
        return args[0].copy_(operation(drawn, *args[1:], **kwargs or {}))


def untrained_network(
    name: str, config: Any, runtime: Runtime, seed: int, in_bfloat16: bool = False, own_class: Any = None
) -> tuple[Any, NotApplicable | None]:
    """Give the network, which is never quantized, and why it has no head that predicts words.

    It is built on the host unless it is large, and either way gets the same random numbers on every device. With
    `in_bfloat16`, its weights are held in that precision. `own_class` is for a family that transformers does not know.
    """
    device, trust, no_head = runtime.device, runtime.trust_remote_code, None
    headless = partial(headless_class(config).from_config, trust_remote_code=trust)
    try:
        build = partial(head_class(name, config).from_config, trust_remote_code=trust)
    except NotApplicable as reason:
        build, no_head = headless, NotApplicable(str(reason))
    build = own_class._from_config if own_class else build

    def drawn(builder: Builder) -> Any:
        torch.manual_seed(seed)
        with torch.device(device if is_large else "cpu"), _DrawingOnHost() if is_large or is_held else nullcontext():
            return builder(copy.deepcopy(config), dtype=torch.bfloat16 if is_held else getattr(torch, runtime.dtype))

    with explained(name, device=device), torch.random.fork_rng(devices=usable_gpus() if "cuda" in device else []):
        is_large = device != "cpu" and without_weights(config, build).num_parameters() > _LARGEST_ON_HOST
        is_held = (buffers := exact_buffers(config, build) if in_bfloat16 else None) is not None
        model = drawn(build)
        # BERT and its kin draw other numbers when they have a head, and stored baselines rest on those without.
        if is_masked(config) and hasattr(model.base_model, "pooler") and not (no_head or own_class):
            model.base_model.load_state_dict(drawn(headless).state_dict(), strict=False)
        model.to(device)
    name_outputs(model.modules())
    if buffers is not None:
        compute_in_float32(model, buffers)
    return (text_stack(model) if no_head else model).eval(), no_head
