"""Takes a snapshot, and sends each card's sites."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ..guard import guarded
from ..originals import time
from ..protocol import MOST_SITES, send
from .cards import FRAMEWORK, Card
from .history import History
from .holders import HolderSearch
from .peak import blocks_at_peak
from .sites import Site, SiteTable, live_blocks, to_messages

if TYPE_CHECKING:
    from .sites import Block, Stack

# Blocks are grouped this many at a time, which takes about 5 ms.
_CHUNK_BLOCKS = 2000
# A holder is looked for at this many of the sites that grew most.
_MOST_SEARCHED = 16
# Holders are looked for in these of the lists that show growth, counted from the first.
_SEARCHED_LISTS = frozenset([1, 2, 3, *(2**power for power in range(3, 24))])
# A new peak is listed once it is this much higher than the last.
_PEAK_MARGIN = 1.01


class _CardSites:
    """What is remembered of a card between its lists."""

    def __init__(self) -> None:
        self.first_bytes: dict[Stack, int] | None = None
        self.last_bytes: dict[Stack, int] = {}
        self.older_blocks: frozenset[int] | None = None
        """The addresses that had no stack in the first list."""
        self.holders: dict[Stack, str] = {}
        self.checked_peak_bytes = self.listed_peak_bytes = self.growing_lists = 0


def _table(blocks: list[Block], table: SiteTable) -> Iterator[None]:
    while blocks:
        table.add(blocks[-_CHUNK_BLOCKS:])
        del blocks[-_CHUNK_BLOCKS:]
        yield


class Lister:
    def __init__(self, history: History, holders: HolderSearch, lists_peaks: bool) -> None:
        self._history = history
        self._lists_peaks = lists_peaks
        self._name_holders = guarded(FRAMEWORK, "looking for holders", holders.name)
        self._cards: dict[int, _CardSites] = {}
        self.stacked_blocks = 0

    def restart(self) -> None:
        self._cards.clear()

    def has_new_peak(self, card: Card) -> bool:
        known = self._cards.get(card.index)
        return self._lists_peaks and card.peak_live_bytes > (known.checked_peak_bytes if known else 0) * _PEAK_MARGIN

    def run(self, moment: str | None, cards: Sequence[Card], steps: int | None) -> Iterator[None]:
        """Yields wherever the job may go on for a while, and holds none of the job's objects there.

        With no moment, it lists only a new peak.
        """
        time_s, since_ms = time.time(), self._history.since_ms
        peaks = {card.index: card.peak_live_bytes for card in cards}
        new_peaks = {card.index for card in cards if self.has_new_peak(card) or (self._lists_peaks and moment == "end")}
        snapshot = self._history.snapshot()
        yield

        def send_sites(card: Card, moment: str, sites: list[Site], live_bytes: int) -> None:
            messages = to_messages(site for site in sites if site.stack or site.held_by)
            fields = {"moment": moment, "liveBytes": live_bytes, "steps": steps, "stacksSinceMs": since_ms}
            send(card.origin, "sites", {**fields, "sampledOneIn": 1, "sites": messages}, time_s)

        self.stacked_blocks = 0
        for card in cards:
            known = self._cards.setdefault(card.index, _CardSites())
            blocks: list[Block] = []
            for segment in snapshot["segments"]:
                if segment["device"] == card.index:
                    blocks += live_blocks(segment)
                    segment.clear()
                    segment["device"] = None
                    yield

            if card.index in new_peaks:
                known.checked_peak_bytes = peaks[card.index]
                table = SiteTable()
                yield from _table(blocks_at_peak(blocks, snapshot["device_traces"][card.index]), table)
                sites = sorted(table.sites.values(), key=lambda site: -site.live_bytes)
                live_bytes = sum(site.live_bytes for site in sites)
                if live_bytes > known.listed_peak_bytes:
                    known.listed_peak_bytes = live_bytes
                    # A block can be up to 1 MiB larger than its event says.
                    is_the_peak = live_bytes <= peaks[card.index] <= live_bytes * 1.05
                    send_sites(card, "peak", sites, peaks[card.index] if is_the_peak else live_bytes)

            if moment:
                table = SiteTable()
                yield from _table(blocks, table)
                self.stacked_blocks += sum(len(site.blocks) for site in table.sites.values() if site.stack)
                live_bytes = sum(site.live_bytes for site in table.sites.values())
                yield
                send_sites(card, moment, self._choose(known, table, moment), live_bytes)

    def _choose(self, known: _CardSites, table: SiteTable, moment: str) -> list[Site]:
        """The sites that have grown most, with their holders, and then the largest."""
        # Gradients have no stack, since the backward pass has threads of its own, but kept ones still have a holder.
        stackless = table.sites.get(()) or Site(())
        if known.older_blocks is None:
            known.older_blocks = frozenset(stackless.blocks)
        stackless.forget(known.older_blocks)
        largest = sorted((site for site in table.sites.values() if site.blocks), key=lambda site: -site.live_bytes)
        first, last = known.first_bytes, known.last_bytes
        growth = {site.stack: site.live_bytes - (first or {}).get(site.stack, 0) for site in largest}
        grown = sorted((site for site in largest if growth[site.stack] > 0), key=lambda site: -growth[site.stack])
        grown = grown[: MOST_SITES // 2]
        sites = list({id(site): site for site in (*grown, *largest[:MOST_SITES])}.values())[:MOST_SITES]

        is_last = moment != "sample"
        searched = [
            site for site in (sites if is_last else grown) if is_last or site.live_bytes > last.get(site.stack, 0)
        ]
        # A search costs more than all the rest of a list, and seldom finds anything new after its second.
        known.growing_lists += bool(searched)
        is_new = bool(searched) and searched[0].stack not in known.holders
        if searched and (is_last or known.growing_lists in _SEARCHED_LISTS or (is_new and known.growing_lists < 8)):
            self._name_holders(searched[:_MOST_SEARCHED])
        for site in sites:
            site.held_by = site.held_by or known.holders.get(site.stack)
        known.holders = {site.stack: site.held_by for site in sites if site.held_by}
        known.last_bytes = {site.stack: site.live_bytes for site in largest[: 16 * MOST_SITES]}
        known.first_bytes = known.last_bytes if first is None else first
        return sites
