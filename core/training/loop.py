"""The training loop."""

import ctypes
import platform
from collections.abc import Callable

import torch
from torch import Tensor, nn

from core.progress import Progress, silent

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def fit(
    network: nn.Module,
    next_loss: Callable[[], Tensor],
    steps: int,
    rate: float,
    progress: Progress = silent,
) -> None:
    """AdamW with a one-cycle schedule; `next_loss` runs the network on a fresh batch."""
    _keep_freed_memory()
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
    network.train()
    for step in range(steps):
        loss = next_loss()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        progress((step + 1) / steps, f"Training, loss {loss.item():.3f}")
    network.eval()


def _keep_freed_memory() -> None:
    """glibc returns each activation to the kernel, and the page faults triple a CPU step's time."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 2**31 - 1)
