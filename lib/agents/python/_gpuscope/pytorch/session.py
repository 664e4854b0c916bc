"""Measures one process, from the moment at which it starts CUDA."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from threading import RLock
from typing import Any

from ..guard import guarded
from ..originals import time
from ..protocol import USAGE_INTERVAL_S, send
from .cards import FRAMEWORK, Card, Cards
from .data_wait import DataWait
from .history import History
from .holders import HolderSearch
from .inputs import Inputs
from .stacks import FROM_THE_START, Stacks
from .steps import Steps
from .weights import Weights

# A reading costs about 60 µs, so a job with short steps is not read at each, unless its card is filling fast.
_READING_GAP_S = 0.04
_FILLING_SHARE = 0.01
# The first boundaries are all read and sent, since a job may be over, or its card full, within a second.
_EAGER_BOUNDARIES = 64
# The timer speaks when boundaries have not for this long.
_LONGEST_SILENCE_S = 0.5
# Its readings stand in for boundaries once those are this late, or three steps late.
_BOUNDARIES_LATE_S = 2.0
# Weights are measured again after this many times as long as that took.
_WEIGHTS_REST = 1000
# So are holders, of which a function's own variable is gone by the end of the run.
_HOLDERS_REST = 1000


class Session:
    """Every thread of the job may call it, and the timer. None ever waits for another, except at a failure."""

    def __init__(self, torch: Any, steps: Steps, weights: Weights, data_wait: DataWait, history: History) -> None:
        self._steps = steps
        self._weights = weights
        self._data_wait = data_wait
        self._cards = Cards(torch)
        self._lock = RLock()
        self._is_busy = self._is_filling = False
        self._sent_s = self._read_s = self._weigh_at_s = self._timer_leads_at_s = 0.0
        self._boundary_sent_s = self._recount_at_s = 0.0
        self._weighed_steps = self._step_points = 0

        self._inputs = Inputs(torch)
        self.module_called = guarded(FRAMEWORK, "sizing inputs", self._inputs.add_call)
        self._search = HolderSearch(torch)
        stacks = Stacks(history, self._search)
        self._recount = guarded(FRAMEWORK, "counting holders", self._count_holders)
        self._holders: list[str] | None = None
        self._observe = guarded(FRAMEWORK, "recording stacks", stacks.observe)
        self._carry_on = guarded(FRAMEWORK, "recording stacks", stacks.carry_on)
        self._list_now = guarded(FRAMEWORK, "recording stacks", stacks.list_now)
        self._measure_weights = guarded(FRAMEWORK, "sizing parameters", weights.measure)
        guarded(FRAMEWORK, "recording stacks", stacks.start)()

        self.boundary_listeners: list[Callable[[list[Card]], None]] = []
        """Called on the job's thread at each boundary, with the cards as last read."""

    def _exclusively(self, work: Callable[[], None], wait_s: float = 0) -> None:
        if not self._lock.acquire(timeout=wait_s):
            return
        try:
            # A finalizer or a signal handler of the job's can run inside our own work, and call a module.
            if not self._is_busy:
                self._is_busy = True
                try:
                    work()
                finally:
                    self._is_busy = False
        finally:
            self._lock.release()

    def _send_usage(self, cards: list[Card], at_boundary: bool) -> None:
        self._sent_s = time.monotonic()
        common = {
            "atBoundary": at_boundary,
            "steps": self._steps.count or None,
            "dataWaitMs": self._data_wait.total_ms(),
            "peakInputBytes": self._inputs.peak_bytes,
            "holders": self._holders,
        }
        self._holders = None
        for card in cards:
            send(card.origin, "usage", {**card.usage(), **common, **self._weights.usage(card.index)})

    def _weigh(self, has_gradients: bool) -> None:
        start_s = time.thread_time()
        self._measure_weights(has_gradients)
        self._weigh_at_s = time.monotonic() + (time.thread_time() - start_s) * _WEIGHTS_REST

    def _count_holders(self) -> None:
        start_s = time.thread_time()
        # Another thread may change a collection while it is read.
        with suppress(RuntimeError):
            self._holders = self._search.recount() or None
        self._recount_at_s = time.monotonic() + (time.thread_time() - start_s) * _HOLDERS_REST

    def step_point(self, is_boundary: bool) -> None:
        """The same point of each step: its boundary, or else the end of the optimiser's work."""
        for listener in self.boundary_listeners if is_boundary else ():
            listener(list(self._cards.used.values()))
        self._inputs.end_step()
        now_s = time.monotonic()
        self._step_points += 1
        is_eager = self._step_points <= _EAGER_BOUNDARIES
        if now_s - self._read_s < _READING_GAP_S and not is_eager and not self._is_filling:
            return

        def read() -> None:
            step_s = now_s - self._read_s if self._read_s else 0
            self._timer_leads_at_s = now_s + max(_BOUNDARIES_LATE_S, 3 * step_s)
            self._read_s = now_s
            is_due = is_eager or now_s - self._boundary_sent_s >= USAGE_INTERVAL_S
            before = {card.index: card.peak_live_bytes for card in self._cards.used.values()}
            cards = self._cards.read(find_new=is_due)
            self._is_filling = any(
                card.peak_live_bytes - before.get(card.index, 0) > card.capacity_bytes * _FILLING_SHARE
                for card in cards
            )
            if is_due:
                self._boundary_sent_s = now_s
                if not self._steps.has_optimizer and now_s >= self._weigh_at_s:
                    self._weigh(has_gradients=False)
                if now_s >= self._recount_at_s:
                    self._recount()
                self._send_usage(cards, is_boundary)
                self._inputs.start_step()
            self._observe(cards, self._steps.count or None, True)

        self._exclusively(read)

    def optimizer_stepped(self) -> None:
        # A second optimiser's state is there by the second step.
        if self._weighed_steps < 2 or time.monotonic() >= self._weigh_at_s:
            self._weighed_steps += 1
            self._exclusively(lambda: self._weigh(has_gradients=True))

    def tick(self) -> None:
        def read() -> None:
            now_s = time.monotonic()
            leads = now_s >= self._timer_leads_at_s
            is_due = now_s - self._sent_s >= _LONGEST_SILENCE_S
            if not is_due and not leads:
                return
            before = [card.usage() for card in self._cards.used.values()]
            cards = self._cards.read()
            if leads and self._weights.is_stale and now_s >= self._weigh_at_s:
                self._weigh(has_gradients=False)
            if is_due or before != [card.usage() for card in cards]:
                if leads and now_s >= self._recount_at_s:
                    self._recount()
                self._send_usage(cards, at_boundary=False)
            if leads:
                self._observe(cards, self._steps.count or None, False)
            else:
                self._carry_on(cards, self._steps.count or None)

        self._exclusively(read)

    def before_reset(self, of_counts: bool) -> None:
        with self._lock:
            for card in self._cards.read():
                if of_counts:
                    card.forget_counts()

    def failed(self, index: int) -> None:
        """Called by the allocator, while all that filled the card is still live."""

        def read() -> None:
            cards = self._cards.read()
            failures = [card for card in cards if card.index == index]
            self._weigh(has_gradients=False)
            self._recount()
            self._send_usage(cards, at_boundary=False)
            self._list_now("failure", failures, self._steps.count or None)

        self._exclusively(read, wait_s=1)

    def finish(self) -> None:
        def read() -> None:
            cards = self._cards.read()
            if self._weights.is_stale:
                self._weigh(has_gradients=False)
            self._recount()
            self._send_usage(cards, at_boundary=False)
            if FROM_THE_START:
                self._list_now("end", cards, self._steps.count or None)

        self._exclusively(read, wait_s=1)
