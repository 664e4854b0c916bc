"""Turns PyTorch's recording of stacks and events on and off, and stands back when the job uses it."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ..originals import time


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
        self._stack_events = self._traced_events = 0
        self.is_on = False
        """Whether stacks are being kept."""
        self.since_ms = 0

    @property
    def is_tracing(self) -> bool:
        return self._traced_events > 0

    def obstacle(self) -> str | None:
        """Why it cannot be started, if so."""
        extension = self._torch._C
        if not hasattr(extension, "_cuda_record_memory_history"):
            return "PyTorch before 2.1 records no stacks"
        # A snapshot of a job's own history can stall it for seconds, and its settings are not ours to change.
        if self._is_jobs or (
            not self.is_on and not self.is_tracing and getattr(extension, "_cuda_isHistoryEnabled", bool)()
        ):
            return "the job records PyTorch's memory history itself, so no stacks were taken"
        return None

    def yield_to_job(self) -> None:
        """Call it before anything changes the recording."""
        if not self._is_switching:
            self.trace(0)
            self.stop()
            self._is_jobs = True

    def start(self, events: int = 0) -> None:
        """Keeps the stack of each new block, and the last so many of each card's events."""
        self.is_on, self._stack_events = True, events
        self.since_ms = round(time.time() * 1000)
        self._apply()

    def stop(self) -> None:
        if self.is_on:
            self.is_on, self._stack_events = False, 0
            self._apply()

    def trace(self, events: int) -> None:
        """Keeps the last so many events, with or without stacks; 0 ends that. Events that have stacks serve as well."""
        was_traced, self._traced_events = self._traced_events, events
        if events != was_traced and not self._stack_events:
            if not events:
                # Only this forgets the events, which every later snapshot would copy.
                with self._switching():
                    self._torch.cuda.memory._record_memory_history(None)
            self._apply()

    def _apply(self) -> None:
        record = self._recorder()
        events = self._stack_events or self._traced_events
        with self._switching():
            if not self.is_on and not events:
                record(None)
            elif events:
                context = "alloc" if self._stack_events else "state" if self.is_on else None
                record("all", context=context, stacks="python", max_entries=events)
            else:
                record("state", context="state", stacks="python")

    def _recorder(self) -> Callable[..., None]:
        memory = self._torch.cuda.memory
        # Otherwise part of the recording belongs to the thread that starts it, and PyTorch warns if another stops it.
        is_by_thread = "global_record_annotations" in memory._record_memory_history_impl.__code__.co_varnames
        return partial(memory._record_memory_history, **({"global_record_annotations": True} if is_by_thread else {}))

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
