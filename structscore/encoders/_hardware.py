"""Choosing the device and the precision, and staying within the device's memory."""

from __future__ import annotations

import logging
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from .._once import load_once, paused_gc
from ._retention import loaded_models

with paused_gc():
    import torch

    from ._tuned.linear import can_pack, has_int8, is_x86

logger = logging.getLogger("structscore")


@dataclass(frozen=True)
class Hardware:
    """Where a model runs, and how.

    Attributes
    ----------
    device : torch.device
    numbers : {"float32", "bfloat16", "float16", "int8"}
        The type in which matrix products are computed.
    takes_shortcuts : bool
        Whether similar text tokens are merged, common words looked up, and large JPEG files
        decoded at a reduced size.
    beside_int8 : {"float32", "bfloat16"}
        With int8, the type of the products that stay in floating point.
    is_tuned : bool
        Whether the tuned runtime computes the towers. Otherwise transformers does.
    """

    device: torch.device
    numbers: str
    takes_shortcuts: bool = False
    beside_int8: str = "float32"
    is_tuned: bool = False

    @property
    def is_int8(self) -> bool:
        return self.numbers == "int8"

    @property
    def dtype(self) -> torch.dtype:
        """The type of floating-point products, and of the tokens that are kept."""
        return getattr(torch, self.beside_int8 if self.is_int8 else self.numbers)

    @property
    def precision(self) -> str:
        """A name for all that changes the vectors."""
        numbers = f"int8 and {self.beside_int8}" if self.is_int8 else self.numbers
        if self.cuts_on_device:
            return f"{numbers} with device crops"
        return numbers + (" with shortcuts" if self.takes_shortcuts else "")

    @property
    def cuts_on_device(self) -> bool:
        """Whether exact crops are resized on the device. float32 keeps to Pillow, for parity."""
        return self.device.type == "cuda" and self.numbers != "float32"


@contextmanager
def default_settings() -> Iterator[None]:
    """Set aside the caller's gradients, autocast and default device."""
    with torch.no_grad(), ExitStack() as stack:
        for kind in ("cpu", "cuda") if torch.cuda.is_available() else ("cpu",):
            stack.enter_context(torch.autocast(kind, enabled=False))
        # This context slows every operation down, so it is entered only when needed.
        if torch.empty(0).device.type != "cpu":
            stack.enter_context(torch.device("cpu"))
        yield


def keep_freed_memory() -> None:
    """Spare the CPU a page fault for every page of every layer's output.

    glibc hands freed memory back to the system once it is twice the largest block, of up to
    32 MB, that was ever freed. This frees such a block, which was never touched.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")


def move_to_device(network: Any, device: Any, name: str) -> Any:
    """Make a network ready for inference. If it does not fit, idle models make room for it."""
    for _ in range(2):
        try:
            return network.to(device).eval().requires_grad_(False)
        except RuntimeError as error:
            recover_memory(error)
    # The traceback refers to the network, and must not keep a part of it on the device.
    size = sum(weight.nbytes for weight in network.cpu().parameters())
    raise MemoryError(
        f"The weights of {name!r} take {size / 2**30:.2g} GB, and do not fit in the free memory of "
        f"{device}. Free some, or use a smaller model, half precision or device='cpu'."
    )


def recover_memory(error: RuntimeError) -> None:
    """Free the idle models if the device ran out of memory. Any other error is raised again."""
    # MPS has no type of its own for this.
    if not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):
        raise error
    loaded_models().free_idle()


def choose_device(device: Any) -> torch.device:
    """Return the named device, or the fastest that is present."""
    present = {"cuda": torch.cuda.is_available(), "mps": _has_mps(), "cpu": True}
    if device == "auto":
        if present["cuda"] and (fault := _lacks_kernels(torch.device("cuda"))):
            warnings.warn(f"{fault} The CPU is used; device='cpu' hides this notice.", stacklevel=2)
            present["cuda"] = False
        return torch.device(next(kind for kind, is_present in present.items() if is_present))
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError):
        chosen = None
    if chosen is None or chosen.type not in present:
        raise ValueError(
            f"device must be 'auto', 'cpu', 'mps', 'cuda' or 'cuda:N'; got {device!r}."
        )
    if not present[chosen.type] or (
        chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count()
    ):
        raise ValueError(
            f"device={device!r} is not available to this build of torch on this machine. "
            "Use device='auto' or 'cpu'."
        )
    if chosen.type == "cuda" and (fault := _lacks_kernels(chosen)):
        raise ValueError(f"{fault} Install a build for that card, or use device='cpu'.")
    return chosen


def _has_mps() -> bool:
    """Tell whether MPS works. A virtual Mac reports it, but cannot allocate memory on it."""
    try:
        return torch.backends.mps.is_available() and bool(torch.ones(1, device="mps").item())
    except RuntimeError:
        return False


def _lacks_kernels(device: torch.device) -> str | None:
    """Return a message if this build of torch cannot run on a GPU. ``is_available`` ignores that.

    Compiled kernels ("sm") serve later cards of one generation, and PTX ("compute") any later one.
    """
    names = " ".join(torch.cuda.get_arch_list())
    builds = [(kind, divmod(int(n), 10)) for kind, n in re.findall(r"(sm|compute)_(\d+)", names)]
    card = torch.cuda.get_device_capability(device)
    if not builds or any(
        v <= card and (kind == "compute" or v[0] == card[0]) for kind, v in builds
    ):
        return None
    return f"The GPU is sm_{card[0]}{card[1]}, and this build of torch has kernels for {names}."


@default_settings()
def choose_hardware(
    device: torch.device,
    precision: str,
    *,
    can_tune: bool = False,
    is_measured: bool = False,
) -> Hardware:
    """Settle the precision and the runtime.

    The tuned runtime is used on a CPU, if it supports the model (``can_tune``) and torch has its
    operators. "auto" chooses int8 and the shortcuts only in that runtime, and only for a model
    whose accuracy with them has been measured (``is_measured``).
    """
    is_cpu, cpu = device.type == "cpu", _cpu_features()
    has_amx = cpu.get("amx_bf16")
    # If a virtual machine hides the AMX of such a CPU, bfloat16 runs at half of float32's speed.
    is_made_for_amx = "Intel" in cpu.get("cpu_name", "") and cpu.get("avx512_fp16")
    has_bfloat16 = cpu.get("avx512_bf16") and not is_made_for_amx
    floats = "bfloat16" if is_cpu and (has_amx or has_bfloat16) else "float32"
    if precision == "int8":
        if not (can_tune and is_cpu and has_int8(getattr(torch, floats))):
            raise ValueError(
                "precision='int8' needs a SigLIP model from a name or a folder, runtime='auto', "
                "device='cpu', an x86 CPU with AVX2 and a build of torch with oneDNN. Use "
                "precision='auto'."
            )
        return Hardware(device, "int8", beside_int8=floats, is_tuned=True)
    is_tuned = can_tune and is_cpu and _warn_if_missing(can_pack(torch.float32), "packed weights")
    if precision != "auto":
        return Hardware(device, precision, is_tuned=is_tuned)
    if device.type == "cuda":
        major = torch.cuda.get_device_capability(device)[0]
        return Hardware(device, {7: "float16"}.get(major, "bfloat16" if major > 7 else "float32"))
    is_fast = is_tuned and is_measured
    # AMX shortens only the products, so rounding to int8 is likely to cost more than it saves.
    if is_fast and is_x86() and not has_amx:
        if not _warn_if_missing(has_int8(getattr(torch, floats)), "int8"):
            return Hardware(device, floats)
        return Hardware(device, "int8", takes_shortcuts=True, beside_int8=floats, is_tuned=True)
    return Hardware(device, floats, is_fast, is_tuned=is_tuned)


def hardware_of(network: Any, device: Any, precision: str) -> Hardware:
    """Return where a loaded model is, and the precision of most of its weights."""
    weights = [weight for weight in network.parameters() if weight.is_floating_point()]
    sizes: Counter[torch.dtype] = Counter()
    for weight in weights:
        sizes[weight.dtype] += weight.numel()
    found = Hardware(weights[0].device, str(sizes.most_common(1)[0][0]).removeprefix("torch."))
    asked = found.device if device == "auto" else choose_device(device)
    is_there = asked.type == found.device.type and asked.index in (None, found.device.index)
    if not is_there or precision not in ("auto", found.numbers):
        raise ValueError(
            f"The loaded model is in {found.numbers} on {found.device}, but its Encoder has "
            f"device={device!r} and precision={precision!r}. Leave those at 'auto', and change "
            "the model itself with model.to(...)."
        )
    return found


def _warn_if_missing(works: bool, operators: str) -> bool:
    """Return ``works``. If it is false, say once in a process that the operators are missing."""
    if not works:
        notice = (
            f"torch {torch.__version__} lacks the tuned runtime's operators for {operators}, so "
            "the model runs through transformers, which is slower. Encoder(runtime='transformers') "
            "hides this notice."
        )
        load_once("missing operators", lambda: logger.warning(notice))
    return works


def _cpu_features() -> Any:
    """Return what the CPU can do, by feature. Older versions of torch tell only these two."""
    if hasattr(torch.cpu, "get_capabilities"):
        return torch.cpu.get_capabilities()
    return {
        "amx_bf16": getattr(torch.cpu, "_is_amx_tile_supported", bool)(),
        "avx512_bf16": getattr(torch.cpu, "_is_avx512_bf16_supported", bool)(),
    }
