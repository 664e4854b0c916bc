"""Decides when live memory has risen for long enough to be worth a closer look. The verdict is gpuscope's."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

# Noise sets four new highs in a row about once in 100,000 tries, against sixteen earlier values.
_RISES = 4
_REMEMBERED = 16
# Less in all, such as a list of a few hundred losses, is not yet worth the cost of stacks.
_LEAST_RISE_BYTES = 2**20
# Each level reads the minima of twice as many readings as the one before. The last covers a day at 200 a second.
_LEVELS = 22


class Rise(NamedTuple):
    readings: int
    """How many it took."""
    steep: bool


class _Level:
    """Counts the new highs of one series, for as long as it does not fall back."""

    def __init__(self) -> None:
        self.recent: deque[int] = deque(maxlen=_REMEMBERED)
        # The value before the first new high, and then each new high, with the number of its reading.
        self.highs: deque[tuple[int, int]] = deque(maxlen=_RISES + 1)
        self.unpaired: int | None = None

    def add(self, value: int, reading: int) -> bool:
        """Says whether the value is a new high."""
        highs = self.highs
        is_high = bool(self.recent) and value > max(self.recent)
        if is_high:
            highs.append((value, reading))
        elif len(highs) < 2 or value <= highs[-2][0]:
            highs.clear()
            highs.append((value, reading))
        self.recent.append(value)
        return is_high


class RiseWatch:
    """Watches the floor of the readings at every scale, so that neither noise nor rare jumps hide a rise."""

    def __init__(self, steep_bytes: int) -> None:
        """Two rises in a row of `steep_bytes` each are enough, since the card may not last for more."""
        self._steep_bytes = steep_bytes
        self._levels = [_Level() for _ in range(_LEVELS)]
        self._readings = 0

    def add(self, live_bytes: int) -> Rise | None:
        self._readings += 1
        rise = None
        value = live_bytes
        for level in self._levels:
            if level.add(value, self._readings):
                rise = rise or self._rise_of(list(level.highs))
            if level.unpaired is None:
                level.unpaired = value
                break
            value, level.unpaired = min(value, level.unpaired), None
        return rise

    def _rise_of(self, highs: list[tuple[int, int]]) -> Rise | None:
        if len(highs) >= 3:
            (first, start), (second, _), (third, end) = highs[-3:]
            if min(second - first, third - second) >= self._steep_bytes:
                return Rise(end - start, steep=True)
        (first, start), (last, end) = highs[0], highs[-1]
        if len(highs) <= _RISES:
            return None
        if last - first >= _LEAST_RISE_BYTES:
            return Rise(end - start, steep=False)
        return None
