"""Replays a card's allocations and frees, to tell what grows with the batch from what does not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..protocol import MOST_TRACED_CHANGES

_BATCH_SHARES = {"batch": 1, "unsure": 0.5}
_NEVER = float("inf")
# The batch is tried at these multiples, from a thousandth to a thousand times, to find the points that can be the peak.
_SCALES = [2 ** (half_octaves / 2) for half_octaves in range(-20, 21)]


class Point(NamedTuple):
    """With a batch k times as large, `fixed + k * batch` bytes are live."""

    fixed: int
    batch: int


class Level(NamedTuple):
    """What was live after one allocation. `unsure` has a weight's size, and may be a gradient or an activation."""

    time: int
    fixed: int
    unsure: int
    batch: int

    def points(self) -> list[Point]:
        """Both readings, so that the higher one counts whether the batch grows or shrinks."""
        return [Point(self.fixed + self.unsure, self.batch), Point(self.fixed, self.batch + self.unsure)]


class Marks:
    """Moments on one card. Time is the allocator's count of allocations."""

    def __init__(self) -> None:
        self.step_starts: list[int] = []
        self.optimizer_starts: list[int] = []
        self.optimizer_ends: list[int] = []


class WeightSizes(NamedTuple):
    """How many weights there are of each size in bytes, and how many copies autocast makes of them."""

    own: Counter[int]
    cast: Counter[int]


class Block:
    __slots__ = ("born", "died", "kind", "size")

    def __init__(self, size: int, born: int) -> None:
        self.size = size
        self.born = born
        self.died: float = _NEVER
        self.kind = "batch"


class Replay:
    """`events` end at the time `now`, when `live_bytes` are live. They need not reach back to the start."""

    def __init__(self, events: Iterable[dict[str, Any]], now: int, live_bytes: int) -> None:
        changes = [event for event in events if event["action"] in ("alloc", "free_requested")]
        time = now - sum(event["action"] == "alloc" for event in changes)
        self._start = time
        self._changes: list[tuple[Block, bool]] = []
        self._older: list[Block] = []
        self.addresses = {event["addr"] for event in changes}
        live: dict[int, Block] = {}
        for event in changes:
            if event["action"] == "alloc":
                time += 1
                block = live[event["addr"]] = Block(event["size"], time)
            else:
                known = live.pop(event["addr"], None)
                block = known or Block(event["size"], self._start)
                block.died = time
                if known is None:
                    self._older.append(block)
            self._changes.append((block, event["action"] == "alloc"))
        self.live = list(live.values())
        self._untouched_bytes = live_bytes - sum(block.size for block in self.live)

    def levels(self, marks: Marks, weights: WeightSizes, input_bytes: int) -> list[Level]:
        """The level before each free, and the last. `input_bytes` of what was never touched may be the batch itself."""
        changes = [*((block, True) for block in self._older), *self._changes]
        settled = marks.step_starts[-1] if marks.step_starts else self._start
        temporary_sizes = {block.size for block, is_alloc in changes if not is_alloc}
        optimizing = list(zip(marks.optimizer_starts, [*marks.optimizer_ends, _NEVER]))
        spare = {"gradient": weights.own.copy(), "cast": weights.cast.copy(), "unsure": weights.own.copy()}
        totals = dict.fromkeys(("fixed", "gradient", "cast", "unsure", "batch"), 0)

        def kind_of(block: Block) -> str:
            size = block.size
            if any(start < block.born <= end for start, end in optimizing):
                return "fixed"
            if spare["gradient"].get(size) and any(block.born <= start <= block.died for start, _ in optimizing):
                return "gradient"
            # Such as a library's workspace. What the last step leaves may be outputs that the next would free.
            if block.died == _NEVER and block.born <= settled and size not in temporary_sizes:
                return "fixed"
            return "cast" if spare["cast"].get(size) else "unsure" if spare["unsure"].get(size) else "batch"

        def level(time: int) -> Level:
            fixed = self._untouched_bytes - input_bytes + totals["fixed"] + totals["gradient"] + totals["cast"]
            return Level(time, max(0, fixed), totals["unsure"] + input_bytes, totals["batch"])

        levels = []
        time, has_risen = self._start, False
        for block, is_alloc in changes:
            if is_alloc:
                block.kind = kind_of(block)
                time = block.born
            elif has_risen:
                levels.append(level(time))
            has_risen = is_alloc
            totals[block.kind] += block.size if is_alloc else -block.size
            if block.kind in spare:
                spare[block.kind][block.size] -= 1 if is_alloc else -1
        return [*levels, level(time)]

    def as_message(self, marks: Marks) -> dict[str, object] | None:
        """Call it after `levels`. None unless the events reach back to the first step's start."""
        if self._start > marks.step_starts[0] or len(self._older) + len(self._changes) > MOST_TRACED_CHANGES:
            return None
        places: dict[int, int] = {}
        changes: list[list[float]] = []
        last_step_from = 0
        for block, is_alloc in (*((block, True) for block in self._older), *self._changes):
            if is_alloc:
                places[id(block)] = len(changes)
                changes.append([block.size, _BATCH_SHARES.get(block.kind, 0)])
            else:
                changes.append([places[id(block)]])
            # Frees between two steps go with the later, so that each repeat of it frees what the one before left.
            if is_alloc and block.born <= marks.step_starts[-1]:
                last_step_from = len(changes)
        return {"untouchedBytes": max(0, self._untouched_bytes), "changes": changes, "lastStepFrom": last_step_from}


def highest(points: Sequence[Point]) -> list[Point]:
    """Those that are the peak at some batch size."""
    front: list[Point] = []
    for point in sorted(set(points), reverse=True):
        if not front or point.batch > front[-1].batch:
            front.append(point)

    def peak_at(scale: float) -> Point:
        return max(front, key=lambda point: point.fixed + scale * point.batch)

    return sorted({peak_at(scale) for scale in _SCALES})
