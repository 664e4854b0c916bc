"""Decides when to record stacks and list their sites, and keeps the cost of that within bounds."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ..originals import time
from ..protocol import report_problem
from ..rise import RiseWatch
from ..window import StackWindow
from .cards import FRAMEWORK, Card
from .history import History, no_collections
from .holders import HolderSearch
from .listing import Lister

FROM_THE_START = os.environ.get("GPUSCOPE_ALLOCATIONS") == "1"

# Shares of a card. At 2% a step it is full within fifty steps.
_STEEP_SHARE = 0.02
_URGENT_SHARE = 0.1
# Lists may take this share of the job's time, after an allowance that covers a job which dies within seconds.
_LIST_SHARE = 0.02
_ALLOWANCE_S = 0.3
# The job gets its thread back once a list has taken this long, and the rest is done at its next steps.
_SLICE_S = 0.02
# A snapshot cannot be split, and its time goes with the blocks that have stacks. So many are evidence enough.
_MOST_STACKED_BLOCKS = 10_000
# The events from which a peak is rebuilt. An allocation makes three, so this covers a step of 7,000.
_PEAK_EVENTS = 21_000
_SAMPLE_INTERVAL_S = 1.0


class Stacks:
    def __init__(self, history: History, holders: HolderSearch) -> None:
        self._history = history
        self._lister = Lister(history, holders, lists_peaks=FROM_THE_START)
        self._watches: dict[tuple[int, bool], RiseWatch] = {}
        self._has_steps = self._rose_by_step = self._has_failed = False
        self._window: StackWindow | None = None
        self._listing: Iterator[None] | None = None
        self._allowance_s = _ALLOWANCE_S
        self._allowance_at_s = self._sampled_s = time.monotonic()

    def start(self) -> None:
        """Call it before the first allocation."""
        if FROM_THE_START:
            self._record()

    def _record(self) -> None:
        obstacle = self._history.obstacle()
        if obstacle:
            report_problem(FRAMEWORK, obstacle)
        elif not self._history.is_on:
            self._history.start(_PEAK_EVENTS if FROM_THE_START else 0)

    def observe(self, cards: Sequence[Card], steps: int | None, by_step: bool) -> None:
        """Takes a reading from the same point of each step, or the timer's while there are no steps."""
        if not cards:
            return
        now_s = time.monotonic()
        live_bytes = sum(card.live_bytes for card in cards)
        if self._window is None or (by_step and not self._has_steps):
            # What rose before the first step was the job loading, and must not cost a later leak its window.
            self._close_window()
            self._window = StackWindow(int(cards[0].capacity_bytes * _URGENT_SHARE))
        self._has_steps |= by_step
        window = self._window
        was_open = window.is_open
        for card in cards:
            key = (card.index, by_step)
            if key not in self._watches:
                self._watches[key] = RiseWatch(int(card.capacity_bytes * _STEEP_SHARE))
            rise = self._watches[key].add(card.live_bytes)
            if rise:
                self._rose_by_step = by_step
                window.consider(rise, live_bytes, now_s)
        if window.is_open and not was_open:
            if not FROM_THE_START:
                self._lister.restart()
            self._record()
            return

        # A service that leaks with each request shows nothing while it is idle.
        is_due = window.is_open and by_step == self._rose_by_step and window.wants_list(live_bytes, now_s)
        is_due = is_due or (FROM_THE_START and now_s - self._sampled_s >= _SAMPLE_INTERVAL_S)
        if is_due and self._begin("sample", cards, steps, at_any_cost=window.lacks_evidence()):
            self._sampled_s = now_s
            self._has_failed = False
            window.listed(live_bytes, now_s)
        self.carry_on(cards, steps)

    def carry_on(self, cards: Sequence[Card], steps: int | None) -> None:
        """Does whatever needs no comparable reading: a peak, the rest of a list, and the end of a window."""
        if any(map(self._lister.has_new_peak, cards)):
            self._begin(None, cards, steps)
        self._work(_SLICE_S)
        window, now_s = self._window, time.monotonic()
        is_crowded = self._lister.stacked_blocks > _MOST_STACKED_BLOCKS and not FROM_THE_START
        if window and window.is_open and not self._listing and (window.is_spent(now_s) or is_crowded):
            self._close_window()

    def _close_window(self) -> None:
        if self._window and self._window.is_open:
            self._window.close(time.monotonic())
            self._lister.stacked_blocks = 0
            if not FROM_THE_START:
                self._history.stop()

    def list_now(self, moment: str, cards: Sequence[Card], steps: int | None) -> None:
        """For a failure or the end, after which there may be no other chance."""
        self._work(float("inf"))
        if moment == "end" and FROM_THE_START:
            self._record()
        # A job may catch a failure at every step, so only the first since the last sample is sure of a list.
        if self._begin(moment, cards, steps, at_any_cost=moment == "end" or not self._has_failed):
            self._has_failed = True
            self._work(float("inf"))

    def _begin(self, moment: str | None, cards: Sequence[Card], steps: int | None, at_any_cost: bool = False) -> bool:
        now_s = time.monotonic()
        self._allowance_s = min(_ALLOWANCE_S, self._allowance_s + (now_s - self._allowance_at_s) * _LIST_SHARE)
        self._allowance_at_s = now_s
        if self._listing or not self._history.is_on or (self._allowance_s <= 0 and not at_any_cost):
            return False
        self._listing = self._lister.run(moment, cards, steps)
        return True

    def _work(self, slice_s: float) -> None:
        listing, self._listing = self._listing, None
        if listing is None:
            return
        start_s = time.thread_time()
        with no_collections():
            for _ in listing:
                if time.thread_time() - start_s >= slice_s:
                    self._listing = listing
                    break
        self._allowance_s -= time.thread_time() - start_s
