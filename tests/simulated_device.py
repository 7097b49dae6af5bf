"""A CUDA device that is simulated on the CPU, to test code paths where there is no GPU.

Tensors on it compute real values and report the device "cuda:0". As on CUDA, they cannot be mixed
with tensors on the host or converted to NumPy. The simulation runs no kernel and gives no times.
It covers only the thread that entered it.

>>> with SimulatedDevice() as gpu:
...     (torch.ones(3).to("cuda") + 1).sum().item()
6.0
>>> gpu.blocking_copies
2
"""

import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest import mock
from weakref import WeakValueDictionary

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CUDA = torch.device("cuda", 0)
_TRANSFERS = {"to", "cpu", "cuda", "type_as"}
_FROM_HOST_DATA = {"tensor", "as_tensor", "asarray", "new_tensor"}
# The host waits for these, since it needs a value, or a shape that depends on values.
_READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
_READS |= {"nonzero", "unique", "masked_select"}
# These only inspect or replace a tensor, or name a device.
_UNCHECKED = {"__set__", "untyped_storage", "device", "_parse_to"}
_UNCHECKED |= {"_has_compatible_shallow_copy_type"}


class SimulatedDevice(TorchFunctionMode):
    """A context in which torch has one GPU, with this compute capability and so many bytes.

    ``copies`` counts the blocking copies, by direction and by the line of structscore that caused
    them. Clear it after the weights have loaded. A copy with ``non_blocking=True`` is not counted.
    ``shapes_to_host`` lists the shape of every tensor that was moved to the host.
    """

    def __init__(self, capability=(8, 0), memory=float("inf")):
        super().__init__()
        self.capability, self.memory = capability, memory
        self.copies, self.shapes_to_host = Counter(), []
        self._storages = WeakValueDictionary()
        self._patches = ExitStack()

    @property
    def blocking_copies(self):
        return self.copies.total()

    @property
    def used_bytes(self):
        return sum(storage.nbytes() for storage in self._storages.values())

    def __enter__(self):
        facts = {
            "is_available": True,
            "device_count": 1,
            "current_device": 0,
            "get_arch_list": ["sm_70", "sm_80", "sm_90"],
            "get_device_capability": self.capability,
            "is_bf16_supported": True,
            "is_current_stream_capturing": False,
        }
        for name, value in facts.items():
            self._patches.enter_context(
                mock.patch.object(torch.cuda, name, lambda *args, value=value, **kwargs: value)
            )
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._patches.close()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            facts = {"device": CUDA, "is_cuda": True, "is_cpu": False}
            attribute = getattr(function.__self__, "__name__", "")
            if attribute in facts and self._holds(args[0]):
                return facts[attribute]
        if name == "__get__" or name in _UNCHECKED:
            return function(*args, **kwargs)
        if name in _TRANSFERS:
            return self._transfer(function, name, args, kwargs)
        if name == "pin_memory":
            return args[0]
        if name == "copy_":
            if self._holds(args[0]) != self._holds(args[1]) and not kwargs.get("non_blocking"):
                self._count("to device" if self._holds(args[0]) else "to host")
            return function(*args, **kwargs)
        tensors = _tensors((args, kwargs))
        if on_device := any(map(self._holds, tensors)):
            self._check(name, args, tensors)
        kwargs.pop("pin_memory", None)
        if kwargs.get("device") is not None and (on_device := _is_cuda(kwargs["device"])):
            kwargs["device"] = "cpu"
        result = function(*args, **kwargs)
        if on_device and name in _FROM_HOST_DATA and not self._holds(args[name == "new_tensor"]):
            self._count("to device")
            result = result.clone()
        return self._allocate(result) if on_device else result

    def _check(self, name, args, tensors):
        """Apply CUDA's rules to an operation that has an input on the device."""
        on_host = [tensor for tensor in tensors if tensor.ndim and not self._holds(tensor)]
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name in ("__getitem__", "__setitem__") and self._holds(args[0]):
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            if on_host or any(isinstance(i, list) or type(i).__name__ == "ndarray" for i in index):
                self._count("to device")
            elif any(tensor.dtype == torch.bool for tensor in _tensors(index)):
                self._count("to host")
        elif on_host:
            raise RuntimeError(f"Expected all tensors to be on the same device in {name}")
        if name in _READS:
            self._count("to host")

    def _transfer(self, function, name, args, kwargs):
        source, targets = args[0], [name] if name in ("cpu", "cuda") else []
        targets += [
            ("cuda" if self._holds(target) else "cpu") if torch.is_tensor(target) else target
            for target in (*args[1:], kwargs.get("device"))
            if isinstance(target, (str, torch.device, torch.Tensor))
        ]
        arrives = _is_cuda(targets[0]) if targets else self._holds(source)
        result = source
        if name not in ("cpu", "cuda"):
            on_host = {key: "cpu" if _is_cuda(value) else value for key, value in kwargs.items()}
            result = function(*("cpu" if _is_cuda(arg) else arg for arg in args), **on_host)
        if arrives != self._holds(source):
            result = result.clone()
            self.shapes_to_host += [tuple(result.shape)] * (not arrives)
            if not (kwargs.get("non_blocking") or any(arg is True for arg in args)):
                self._count("to device" if arrives else "to host")
        return self._allocate(result) if arrives else result

    def _allocate(self, result):
        for storage in map(_storage, _tensors(result)):
            if id(storage) not in self._storages:
                if self.memory < float("inf") and self.used_bytes + storage.nbytes() > self.memory:
                    raise torch.OutOfMemoryError("CUDA out of memory.")
                self._storages[id(storage)] = storage
        return result

    def _holds(self, tensor):
        return torch.is_tensor(tensor) and id(_storage(tensor)) in self._storages

    def _count(self, direction):
        lines = (
            f"{Path(frame.f_code.co_filename).name}:{line}"
            for frame, line in traceback.walk_stack(None)
            if frame.f_globals.get("__name__", "").startswith("structscore.")
        )
        self.copies[direction, next(lines, "elsewhere")] += 1


def _tensors(values):
    return [leaf for leaf in tree_leaves(values) if torch.is_tensor(leaf)]


def _storage(tensor):
    """Return the storage, which all views share, also inside ``vmap``."""
    while torch._C._functorch.is_batchedtensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor.untyped_storage()


def _is_cuda(device):
    return isinstance(device, (str, torch.device)) and str(device).startswith("cuda")
