"""Decides when to trace a job's steps, and marks their parts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from types import FrameType
from typing import Any

from ..protocol import report_problem, send
from .cards import FRAMEWORK, Cards
from .history import History, no_collections
from .model_calls import ModelCalls
from .replay import Marks, Replay
from .scaling import Scaling, Traced
from .tensors import Tensors
from .weights import Weights

# An allocation makes three events. This covers a step of 10,000, and is replayed in about 100 ms.
_MOST_EVENTS = 30_000
# The first step makes the optimiser's state, so the second is the first that is like the rest.
_STEPS = 2
# A job that has an optimiser, and has made this many calls without it, is evaluating.
_MOST_CALLS = 256
_TAKEN = "no step was traced for the largest batch: that needs PyTorch 2.1, and a job that records no memory history"


class StepTrace:
    """Opens at the first call of a model. After a trace with no training in it, it opens again for training."""

    def __init__(self, torch: Any, history: History, weights: Weights) -> None:
        self._torch = torch
        self._history = history
        self._weights = weights
        self._cards = Cards(torch)
        self._lock = Lock()
        self._marks: dict[int, Marks] = {}
        self._model = ModelCalls(torch)
        self._is_open = self._has_traced = self.is_done = self._has_stepped = False
        self._steps = self._optimizer_steps = self._calls = 0

    @contextmanager
    def _turn(self) -> Iterator[bool]:
        """Another thread, or a finalizer inside our own work, goes unheard."""
        is_free = self._lock.acquire(blocking=False)
        try:
            yield is_free and not self.is_done
        finally:
            if is_free:
                self._lock.release()

    def _now(self, index: int) -> int:
        return int(self._torch._C._cuda_memoryStats(index)["allocation"]["all"]["allocated"])

    def _mark(self, name: str) -> None:
        for index in range(self._torch._C._cuda_getDeviceCount()):
            getattr(self._marks.setdefault(index, Marks()), name).append(self._now(index))

    def _open(self) -> None:
        if self._history.obstacle():
            self.is_done = True
            report_problem(FRAMEWORK, _TAKEN)
            return
        self._marks.clear()
        self._steps = self._optimizer_steps = self._calls = 0
        self._history.trace(_MOST_EVENTS)
        self._is_open = self._has_traced = True
        self._mark("step_starts")

    @property
    def is_in_first_step(self) -> bool:
        return not self._has_traced or (self._is_open and self._steps == 0)

    def any_module_called(self, frame: FrameType) -> None:
        self._model.note_any(frame)

    def model_called(self, frame: FrameType, is_boundary: bool) -> None:
        """Takes the frame of a call that no other module made."""
        with self._turn() as is_ours:
            if is_ours and not self._has_traced:
                self._open()
            if not is_ours or not self._is_open:
                return
            self._calls += 1
            if self._has_stepped or (is_boundary and not self._weights.optimizers()):
                self._has_stepped = False
                self._steps += 1
                if self._steps < _STEPS:
                    self._mark("step_starts")
            if self._steps >= _STEPS or (self._calls > _MOST_CALLS and not self._model.uses_gradients):
                self._close(None)
            else:
                self._model.note_outermost(frame)

    def optimizer_starts(self) -> None:
        with self._turn() as is_ours:
            if is_ours and self._is_open:
                marks = self._marks[0]
                # A step inside another, as through super().step(), is part of it.
                if len(marks.optimizer_starts) == len(marks.optimizer_ends):
                    self._mark("optimizer_starts")

    def optimizer_ended(self, ends_step: bool) -> None:
        with self._turn() as is_ours:
            if is_ours and not self._is_open:
                self._open()
            elif is_ours:
                if len(self._marks[0].optimizer_starts) > len(self._marks[0].optimizer_ends):
                    self._mark("optimizer_ends")
                self._has_stepped |= ends_step
                self._optimizer_steps += ends_step
                # A job with no modules has no call at which to close.
                if self._optimizer_steps > _STEPS:
                    self._close(None)

    def failed(self, index: int, request_bytes: int) -> None:
        with self._turn() as is_ours:
            if is_ours and self._is_open:
                self._close((index, request_bytes))
                self.is_done = True

    def finish(self) -> None:
        with self._turn() as is_ours:
            if is_ours and self._is_open:
                self._close(None)

    def _close(self, failure: tuple[int, int] | None) -> None:
        self._is_open = False
        self.is_done = self._optimizer_steps > 0
        if not self._history.is_tracing:
            report_problem(FRAMEWORK, _TAKEN)
            return
        with no_collections():
            try:
                cards = self._cards.read()
                snapshot = self._history.snapshot()
            finally:
                self._history.trace(0)
            is_expandable = any(segment.get("is_expandable") for segment in snapshot["segments"])
            settings = snapshot.get("allocator_settings", {}).get("PYTORCH_CUDA_ALLOC_CONF")
            steps = max(self._steps, self._optimizer_steps)
            traced = Traced(steps, self._steps >= _STEPS, is_expandable, not settings and not is_expandable)
            with Tensors(self._torch) as tensors:
                scaling = Scaling(self._torch, tensors, self._weights, self._model, traced)
                for card in cards:
                    replay = Replay(snapshot["device_traces"][card.index], self._now(card.index), card.live_bytes)
                    request_bytes = None if failure is None else failure[1] * (card.index == failure[0])
                    send(card.origin, "scaling", scaling.of(card, replay, self._marks[card.index], request_bytes))
