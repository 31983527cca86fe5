"""Notices when the tensors that were compiled into a model as constants are no longer the same."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from operator import attrgetter

import numpy as np
import torch

from mlc._torch_onnx import memory_of

# Reading all weights would take as long as a call. Each of these runs costs about one cache miss.
_SAMPLE_RUNS = 8
_RUN_BYTES = 64

_version_of = attrgetter("_version")


def addresses_of(weights: Sequence[torch.Tensor]) -> tuple[int, ...]:
    return tuple(map(torch.Tensor.data_ptr, weights))


def _sample_of(weight: torch.Tensor) -> np.ndarray:
    """A view of evenly spaced runs of a tensor's memory, or of all of it if that is no more."""
    last = sum((size - 1) * stride for size, stride in zip(weight.shape, weight.stride()))
    size = (last + 1) * weight.element_size() if weight.numel() else 0
    memory = np.frombuffer(memory_of(weight, size), np.uint8)
    if size <= _SAMPLE_RUNS * _RUN_BYTES:
        return memory
    step = (size - _RUN_BYTES) // (_SAMPLE_RUNS - 1)
    return np.ndarray((_SAMPLE_RUNS,), f"V{_RUN_BYTES}", memory, strides=(step,))


class Snapshot:
    """What some tensors were like. It keeps none of them alive, and calls `on_free` when one is freed.

    PyTorch counts a tensor's versions, but not the writes through its `.data` or NumPy, nor those of
    batch normalisation to its statistics. A sample of each tensor's bytes stands in for that.
    """

    def __init__(self, weights: Sequence[torch.Tensor], on_free: Callable[[], None]) -> None:
        self.addresses = addresses_of(weights)
        self._storages = [weakref.ref(weight.untyped_storage(), lambda _: on_free()) for weight in weights]
        self._versions = list(map(_version_of, weights))
        # These borrow their memory, so one is read only while a live tensor is at its address.
        self._views = list(map(_sample_of, weights))
        self._samples = list(map(np.ndarray.tobytes, self._views))

    def is_unwritten(self, weights: Sequence[torch.Tensor]) -> bool:
        """The quick check, for `weights` that are at the same addresses, none of which was freed."""
        return (
            list(map(_version_of, weights)) == self._versions
            and list(map(np.ndarray.tobytes, self._views)) == self._samples
        )

    def changes(self, weights: Sequence[torch.Tensor]) -> list[int]:
        """Which of `weights` are other tensors, or were written to."""
        return [
            index
            for index, weight in enumerate(weights)
            if weight.data_ptr() != self.addresses[index]
            or weight.untyped_storage() is not self._storages[index]()
            or weight._version != self._versions[index]
            or self._views[index].tobytes() != self._samples[index]
        ]
