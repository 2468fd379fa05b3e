"""An accelerator that computes on the CPU, but refuses what a real one does: mixed devices, and MPS's float64.

Importing this module registers the device with torch for good, so it needs a process of its own.
"""

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

KIND = "pretend"
waits = []  # the operations at which a real device would stop until the host has caught up, or the other way round
# CUDA takes an index from the host, and copies between devices on request.
_INDEXING = {torch.ops.aten.index, torch.ops.aten.index_put, torch.ops.aten.index_put_, torch.ops.aten._index_put_impl_}
_READING = {torch.ops.aten._local_scalar_dense, torch.ops.aten.nonzero, torch.ops.aten.equal}


class _Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]

    def get_rng_state(self, *_):
        return torch.get_rng_state()

    def set_rng_state(self, *_):
        pass


backend_registration._setup_privateuseone_for_python_backend(KIND, _Backend())
torch._C._set_only_lift_cpu_tensors(True)  # `torch.tensor` then builds on the host, and moves by an operation
torch.autograd.set_multithreading_enabled(False)
DEVICE = torch.device(KIND, 0)


class DeviceTensor(torch.Tensor):
    """A tensor on the device, whose numbers are in `host`."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        if host.dtype == torch.float64:
            raise TypeError("the device has no float64")
        layout = {"strides": host.stride(), "storage_offset": host.storage_offset()}
        tensor = torch.Tensor._make_wrapper_subclass(cls, host.shape, dtype=host.dtype, device=DEVICE, **layout)
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _compute(operation, args, kwargs or {})

    def __repr__(self):
        return f"DeviceTensor({self.host})"

    def __deepcopy__(self, memo):
        copied = DeviceTensor(self.host.clone())
        is_weight = isinstance(self, torch.nn.Parameter)
        return memo.setdefault(id(self), torch.nn.Parameter(copied, self.requires_grad) if is_weight else copied)

    def tolist(self):
        waits.append("tolist")
        return self.host.tolist()

    def set_data(self, other):
        torch._C.TensorBase.data.__set__(self, other)
        self.host = other.host

    data = property(torch._C.TensorBase.data.__get__, set_data)


def _compute(operation, args, kwargs):
    tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    on_device, target = (
        {id(each.host): each for each in tensors if isinstance(each, DeviceTensor)},
        kwargs.get("device"),
    )
    if not on_device and getattr(target, "type", None) != KIND:
        return operation(*args, **kwargs)
    if operation.overloadpacket is torch.ops.aten.copy_:
        target = args[0].device
    elif operation.overloadpacket in _INDEXING:
        _refuse_mixing(operation, [args[0], *(at for at in args[1] if isinstance(at, DeviceTensor)), *args[2:3]])
    else:
        _refuse_mixing(operation, tensors)
    is_transfer = operation.overloadpacket is torch.ops.aten._to_copy and target not in (None, args[0].device)
    if is_transfer or operation.overloadpacket in _READING:
        waits.append(operation)
    args, kwargs = tree_map_only(DeviceTensor, lambda each: each.host, (args, kwargs))
    stays = target is None or target.type == KIND
    found = operation(*args, **kwargs | ({"device": torch.device("cpu")} if "device" in kwargs else {}))
    changed = on_device if operation._schema.is_mutable else {}

    def placed(result):
        return changed[id(result)] if id(result) in changed else DeviceTensor(result)

    return tree_map_only(torch.Tensor, placed, found) if stays else found


def _refuse_mixing(operation, tensors):
    if len({each.device for each in tensors if each.ndim or isinstance(each, DeviceTensor)}) > 1:
        raise RuntimeError(f"{operation} got tensors on two devices")


class Available(TorchDispatchMode):
    """Inside the block, tensors can be made on the device and moved to it."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _compute(operation, args, kwargs or {})


def moved(network):
    """Move a network in place. Tied weights stay one."""
    weights = {weight: torch.nn.Parameter(DeviceTensor(weight.data)) for weight in network.parameters()}
    for module in network.modules():
        module._parameters.update({name: weights.get(each) for name, each in module._parameters.items()})
        module._buffers.update({name: DeviceTensor(each) for name, each in module.named_buffers(recurse=False)})
    return network
