"""Which device computes, and what goes wrong on a GPU. torch is imported only where needed."""

import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from erlens.models.errors import UserError

if TYPE_CHECKING:
    from torch.nn import Module

Network = TypeVar("Network", bound="Module")
# NVIDIA, AMD, and either under WSL.
_GPU_DRIVERS = ("nvidiactl", "kfd", "dxg")
# Only CUDA's allocator raises torch.OutOfMemoryError. MPS, cuDNN and cuBLAS raise plain errors.
_NO_MEMORY = re.compile(r"out of memory|ALLOC(ATION)?_FAILED|can't allocate memory")
_ANOTHER_BUILD = "Install a PyTorch build for this card (pytorch.org/get-started) and restart."

# cuDNN keeps plans and cuBLAS a workspace for each thread that calls them, and frees neither.
GPU_THREAD = ThreadPoolExecutor(1, "gpu")


class Device(NamedTuple):
    name: str
    # Why a GPU that is present is not used, and the remedy.
    unused_gpu: str = ""


def cores() -> int:
    """Those that this process may use: a cluster's node has many more than a job is given."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def best_device() -> str:
    return choose_device().name


def choose_device() -> Device:
    asked = os.environ.get("ERLENS_DEVICE", "").lower()
    if asked == "cpu":
        return Device("cpu")
    found = _working_device()
    if asked and asked != found.name:
        choices = ", ".join(dict.fromkeys([found.name, "cpu"]))
        problem = f"ERLENS_DEVICE is '{asked}', which is not here. Set it to: {choices}."
        raise UserError(f"{problem} {found.unused_gpu}".strip())
    return found


@cache
def _working_device() -> Device:
    # Importing torch takes seconds, which a Linux computer with no GPU driver can be spared.
    found = _tried_gpu() if sys.platform != "linux" or _has_driver() else Device("cpu")
    if found.unused_gpu:
        logging.getLogger("erlens").warning(found.unused_gpu)
    return found


def _has_driver() -> bool:
    return any(Path("/dev", name).exists() for name in _GPU_DRIVERS)


def _tried_gpu() -> Device:
    import torch

    for name in ("cuda", "mps"):
        if getattr(torch, name).is_available():
            try:
                GPU_THREAD.submit(_try_tile, name).result()
            except RuntimeError as error:
                if out_of_memory(error):
                    return _on_cpu("its memory is full. Close what uses it, and restart.")
                cause = str(error).partition("\n")[0]
                return _on_cpu(f"a test tile failed on it ({cause}). {_ANOTHER_BUILD}")
            return Device(name)
    # NVIDIA's driver installs this program on every system. The variable hides cards on purpose.
    if not shutil.which("nvidia-smi") or "CUDA_VISIBLE_DEVICES" in os.environ:
        return Device("cpu")
    if torch.version.cuda is None:
        return _on_cpu(f"this PyTorch was built for the CPU only. {_ANOTHER_BUILD}")
    return _on_cpu(f"CUDA {torch.version.cuda} cannot start. Update NVIDIA's driver, and restart.")


def _on_cpu(reason: str) -> Device:
    return Device("cpu", f"ERLens computes on the CPU. There is a GPU, but {reason}")


def _try_tile(device: str) -> None:
    """torch calls a card available even when it holds no code for it, as for a V100 or GTX 10."""
    import torch

    tile = torch.ones(1, 3, 512, 512, device=device)
    features = torch.nn.functional.conv2d(tile, torch.ones(8, 3, 3, 3, device=device))
    (features @ features).sum().item()


def placed(network: Network, device: str) -> Network:
    """Channels-last is faster, but older torch cannot train with it on Apple's GPUs."""
    import torch

    layout = torch.contiguous_format if device == "mps" else torch.channels_last
    return network.to(device, memory_format=layout)  # type: ignore[call-overload]


def out_of_memory(error: RuntimeError) -> bool:
    return bool(_NO_MEMORY.search(str(error)))


@contextmanager
def needing_memory(work: str, remedy: str = "Close other programs") -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not out_of_memory(error):
            raise
        otherwise = "" if best_device() == "cpu" else ", or set ERLENS_DEVICE=cpu"
        raise UserError(f"There is no memory for {work}. {remedy}{otherwise}.") from error


def release_gpu_memory() -> None:
    """torch keeps what it has freed, and other programs cannot have it."""
    if "torch" in sys.modules and _working_device.cache_info().currsize:
        name = _working_device().name
        if name != "cpu":
            getattr(sys.modules["torch"], name).empty_cache()
