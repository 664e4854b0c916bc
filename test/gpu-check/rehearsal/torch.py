"""A stand-in for the little of PyTorch that the workloads use, so that they run unchanged on the simulator.

Tensors take the simulated card's memory, through a cache. Kernels compute nothing: they take time, and leave
word of it in a file, from which the rehearsal sets the card's utilisation and power.
"""

import ctypes
import os
import time
from collections import Counter
from types import SimpleNamespace

from simulated_card import card_memory, library

__version__ = "stand-in"
uint8 = SimpleNamespace(itemsize=1)
float32 = SimpleNamespace(itemsize=4)

_MIB = 1 << 20
_CONTEXT_BYTES = 400 * _MIB
_OPERATIONS_PER_SECOND = 2e13
_LAUNCH_SECONDS = 1e-4
# The planted fault: the card is given only half of what the workload believes that it took.
_SHARE_TAKEN = 0.5 if os.environ.get("REHEARSAL_WRONG") == "torch" else 1

library.gpuscopeSimulatedAllocate.argtypes = [ctypes.c_uint32, ctypes.c_int64]


class OutOfMemoryError(RuntimeError):
    pass


class _Card:
    def __init__(self):
        self.index = int(os.environ["REHEARSAL_CARD"])
        self.has_context = False
        self.allocated = self.reserved = 0
        self.cached = Counter()
        self.queued_seconds = 0

    def _take(self, size):
        return library.gpuscopeSimulatedAllocate(self.index, int(size * _SHARE_TAKEN)) == 0

    def memory(self):
        self.has_context = self.has_context or self._take(_CONTEXT_BYTES)
        memory = card_memory(self.index)
        return memory.free, memory.total - memory.reserved

    def allocate(self, size):
        if self.cached[size] > 0:
            self.cached[size] -= 1
        else:
            self.memory()
            if not self._take(size):
                self.empty_cache()
                if not self._take(size):
                    raise OutOfMemoryError(self._refusal(size))
            self.reserved += size
        self.allocated += size

    def free(self, size):
        self.allocated -= size
        self.cached[size] += 1

    def empty_cache(self):
        idle = self.reserved - self.allocated
        self._take(-idle)
        self.reserved -= idle
        self.cached.clear()

    def _refusal(self, size):
        free, total = self.memory()
        asked, total, free, live, idle = (
            f"{value / (1 << 30):.2f} GiB"
            for value in (size, total, free, self.allocated, self.reserved - self.allocated)
        )
        return (
            f"CUDA out of memory. Tried to allocate {asked}. GPU 0 has a total capacity of {total} of which "
            f"{free} is free. Of the allocated memory {live} is allocated by PyTorch, and {idle} is reserved "
            "by PyTorch but unallocated. (The card is simulated.)"
        )

    def launch(self, operations):
        self.queued_seconds += _LAUNCH_SECONDS + operations / _OPERATIONS_PER_SECOND

    def synchronize(self):
        if self.queued_seconds > 0:
            busy_until = time.time() + self.queued_seconds
            os.utime(os.environ["REHEARSAL_BUSY_FILE"], (busy_until, busy_until))
            time.sleep(self.queued_seconds)
        self.queued_seconds = 0


_card = _Card()


class Tensor:
    def __init__(self, *shape, dtype=float32, device="cpu"):
        self.shape = shape
        self._card, self._size = _card, 0
        if device == "cuda":
            size = dtype.itemsize
            for length in shape:
                size *= length
            size = -(-size // (2 * _MIB)) * 2 * _MIB
            _card.allocate(size)
            self._size = size

    def __del__(self):
        if self._size:
            self._card.free(self._size)

    def to(self, device):
        return Tensor(*self.shape, device=device)

    def backward(self):
        _card.queued_seconds *= 3

    def item(self):
        _card.synchronize()
        return 0.0


empty = randn = Tensor


class _Layer:
    weights = ()

    def __call__(self, batch):
        _card.launch(sum(2 * batch.shape[0] * weight.shape[0] * weight.shape[1] for weight in self.weights))
        output = batch.to("cuda")
        output.saved_for_backward = batch
        return output


class _Linear(_Layer):
    def __init__(self, inputs, outputs, device):
        self.weights = [Tensor(inputs, outputs, device=device)]


class _Sequential:
    def __init__(self, *layers):
        self.layers = layers

    def parameters(self):
        return [weight for layer in self.layers for weight in layer.weights]

    def __call__(self, batch):
        for layer in self.layers:
            batch = layer(batch)
        return batch


class _SGD:
    def __init__(self, weights, lr, momentum):
        self.gradients_and_momenta = [weight.to("cuda") for weight in 2 * weights]

    def zero_grad(self):
        pass

    def step(self):
        _card.launch(0)


nn = SimpleNamespace(
    Linear=_Linear,
    ReLU=_Layer,
    Sequential=_Sequential,
    functional=SimpleNamespace(mse_loss=lambda output, target: output),
)
optim = SimpleNamespace(SGD=_SGD)
cuda = SimpleNamespace(
    is_available=lambda: True,
    synchronize=_card.synchronize,
    empty_cache=_card.empty_cache,
    mem_get_info=_card.memory,
    memory_allocated=lambda: _card.allocated,
    memory_reserved=lambda: _card.reserved,
)
