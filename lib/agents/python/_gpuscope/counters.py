"""The allocators of JAX, TensorFlow and CuPy, which have counters but no steps or stacks that we can see.

Each reader gives nothing until the job has started the framework's back end, since asking would start it.
"""

from __future__ import annotations

import gc
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from .guard import guarded
from .originals import time
from .protocol import Origin, announce, send
from .timer import Timer

if TYPE_CHECKING:
    Readings = Iterator[tuple[int, dict[str, int | None]]]
    """Each card's CUDA index, with its usage."""

# Figures that have not changed are sent this often.
_LONGEST_SILENCE_S = 0.5
# A reading is followed by a rest this many times as long. CuPy's visits every live block.
_REST = 200
_PEAKS = ("peakLiveBytes", "peakReservedBytes")


class _Poller:
    def __init__(self, framework: str, module: Any, read: Callable[[], Readings]) -> None:
        self._framework = framework
        self._version = vars(module).get("__version__")
        self._read = read
        self._sent: dict[int, tuple[float, dict[str, int | None]]] = {}
        self._rest_until_s = 0.0
        self._start()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=guarded(framework, "starting", self._forked))

    def _forked(self) -> None:
        # A child can use a card only if its parent has not.
        if not self._sent:
            self._start()

    def _start(self) -> None:
        announce(self._framework, self._version)
        poll = guarded(self._framework, "reading the allocator", self._poll)
        Timer(lambda: poll() if time.monotonic() >= self._rest_until_s else None, poll)

    def _poll(self) -> None:
        start_s, now_s = time.thread_time(), time.monotonic()
        readings = list(self._read())
        self._rest_until_s = now_s + min((time.thread_time() - start_s) * _REST, _LONGEST_SILENCE_S)
        for index, usage in readings:
            sent_s, before = self._sent.get(index, (0.0, {}))
            # The job may reset a peak.
            usage.update({name: before[name] for name in _PEAKS if (before.get(name) or 0) > (usage.get(name) or 0)})
            # A framework may have an empty allocator on every card that it can see.
            is_used = bool(before) or any(usage.values())
            if is_used and (usage != before or now_s - sent_s >= _LONGEST_SILENCE_S):
                self._sent[index] = (now_s, usage)
                send(Origin(self._framework, index), "usage", {**usage, "atBoundary": False})


def attach_jax(jax: Any) -> None:
    # Before JAX 0.4.4, it was in jax._src.lib.
    bridge = sys.modules.get("jax._src.xla_bridge") or sys.modules["jax._src.lib.xla_bridge"]

    def read() -> Readings:
        backend = bridge._backends.get("cuda")
        for device in backend.local_devices() if backend else ():
            stats = device.memory_stats()
            if stats is None:
                raise NotImplementedError("its allocator keeps no counters")
            yield (
                device.local_hardware_id,
                {
                    "liveBytes": stats["bytes_in_use"],
                    "peakLiveBytes": stats.get("peak_bytes_in_use"),
                    # Its `bytes_reserved` is something else, and stays at zero.
                    "reservedBytes": stats.get("pool_bytes"),
                    "peakReservedBytes": stats.get("peak_pool_bytes"),
                },
            )

    _Poller("jax", jax, read)


def attach_tensorflow(tensorflow: Any) -> None:
    contexts = sys.modules["tensorflow.python.eager.context"]

    def read() -> Readings:
        context = contexts.context_safe()
        if context is None or not context._initialized:
            return
        # The job may hide some cards, and split others. Logical devices are numbered in the order of those left.
        indices = [
            int(card.name.rpartition(":")[2])
            for card in context.get_visible_devices("GPU")
            for _ in context.get_logical_device_configuration(card) or [None]
        ]
        totals: dict[int, Counter[str]] = {}
        for index, device in zip(indices, context.list_logical_devices("GPU")):
            totals.setdefault(index, Counter()).update(context.get_memory_info(device.name))
        for index, total in totals.items():
            yield index, {"liveBytes": total["current"], "peakLiveBytes": total["peak"]}

    _Poller("tensorflow", tensorflow, read)


def attach_cupy(cupy: Any) -> None:
    pool = cupy.get_default_memory_pool()

    def read() -> Readings:
        # The pool's own methods read the calling thread's card, and choosing another would make a context on it.
        # It keeps a pool for each card where only the collector can see: in a dict, or since CuPy 14 in a tuple
        # that is None until its first use.
        fields = [item for item in gc.get_referents(pool) if item is None or isinstance(item, (dict, tuple))]
        if not fields:
            raise NotImplementedError("this release keeps its pools in a new way")
        per_card = fields[0] or ()
        for index, card in list(per_card.items() if isinstance(per_card, dict) else enumerate(per_card)):
            yield index, {"liveBytes": card.used_bytes(), "reservedBytes": card.total_bytes()}

    _Poller("cupy", cupy, read)
