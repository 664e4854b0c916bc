"""Turns PyTorch's recording of stacks and events on and off, and stands back when the job uses it."""

from __future__ import annotations

import gc
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def no_collections() -> Iterator[None]:
    """A snapshot makes enough objects to set off full collections, which take longer than it does."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class History:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._is_switching = False
        self._is_jobs = False
        self.is_on = False
        self.since_ms = 0

    def obstacle(self) -> str | None:
        """Why it cannot be started, if so."""
        extension = self._torch._C
        if not hasattr(extension, "_cuda_record_memory_history"):
            return "PyTorch before 2.1 records no stacks"
        # A snapshot of a job's own history can stall it for seconds, and its settings are not ours to change.
        if self._is_jobs or (not self.is_on and getattr(extension, "_cuda_isHistoryEnabled", bool)()):
            return "the job records PyTorch's memory history itself, so no stacks were taken"
        return None

    def yield_to_job(self) -> None:
        """Call it before anything changes the recording."""
        if not self._is_switching:
            self.stop()
            self._is_jobs = True

    def start(self, events: int = 0) -> None:
        """Keeps the stack of each new block, and the last so many of each card's events."""
        record = self._torch.cuda.memory._record_memory_history
        with self._switching():
            if events:
                record("all", context="alloc", stacks="python", max_entries=events)
            else:
                record("state", context="state", stacks="python")
        self.is_on = True
        self.since_ms = round(time.time() * 1000)

    def stop(self) -> None:
        if self.is_on:
            self.is_on = False
            with self._switching():
                self._torch.cuda.memory._record_memory_history(None)

    def snapshot(self) -> dict[str, Any]:
        with self._inductor_hidden(), no_collections():
            snapshot: dict[str, Any] = self._torch.cuda.memory._snapshot()
        return snapshot

    @contextmanager
    def _switching(self) -> Iterator[None]:
        self._is_switching = True
        try:
            yield
        finally:
            self._is_switching = False

    @contextmanager
    def _inductor_hidden(self) -> Iterator[None]:
        """A snapshot asks for torch._inductor, and torch's `__getattr__` would take seconds to import it."""
        namespace = vars(self._torch)
        lazy = namespace.get("__getattr__")
        if lazy is None or "_inductor" in namespace:
            yield
            return
        thread = threading.get_ident()

        def without_inductor(name: str) -> object:
            if name == "_inductor" and threading.get_ident() == thread:
                raise AttributeError(name)
            return lazy(name)

        namespace["__getattr__"] = without_inductor
        try:
            yield
        finally:
            namespace["__getattr__"] = lazy
