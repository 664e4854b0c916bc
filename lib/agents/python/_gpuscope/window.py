"""When stacks are on, and when their sites are listed."""

from __future__ import annotations

from .rise import Rise

# Enough lists to tell a site that grows from one that only varies with the batch.
_LISTS = 8
# With these, a site can be seen to grow twice.
_FEWEST_LISTS = 3
_SHORTEST_S = 3.0
# Reached only by a job that leaks as seldom as once an epoch.
_LONGEST_S = 600.0
# While memory gains an urgent amount this quickly, stacks stay on for the failure that is coming.
_FAST_S = 3.0
# The first rest is this many windows long. Each later one is twice the last, up to an hour.
_REST_WINDOWS = 3
_LONGEST_REST_S = 3600.0


class StackWindow:
    """Opens at a rise, for about twice as long as that rise took, and then rests."""

    def __init__(self, urgent_bytes: int) -> None:
        """A steep rise cuts a rest short, once it is `urgent_bytes` above anything that a window has seen."""
        self.is_open = False
        self._urgent_bytes = urgent_bytes
        self._most_seen_bytes = 0
        self._windows = 0
        self._rest_until_s = self._filling_until_s = 0.0
        self._opened_s = self._listed_s = 0.0
        self._listed_bytes = 0
        self._spacing = self._readings = self._lists = 0

    def consider(self, rise: Rise, live_bytes: int, now_s: float) -> None:
        is_urgent = rise.steep and live_bytes >= self._most_seen_bytes + self._urgent_bytes
        if self.is_open or (now_s < self._rest_until_s and not is_urgent):
            return
        self.is_open = True
        self._opened_s = self._listed_s = now_s
        self._listed_bytes = live_bytes
        self._spacing = max(1, 2 * rise.readings // _LISTS)
        self._readings = self._lists = 0

    def wants_list(self, live_bytes: int, now_s: float) -> bool:
        """Call it at each reading while the window is open."""
        self._readings += 1
        self._most_seen_bytes = max(self._most_seen_bytes, live_bytes)
        # What one step hands to the next needs two steps to be replaced, and would look like growth until then.
        if self._lists == 0 and self._readings < 2:
            return False
        waited_s = now_s - self._listed_s
        # A card that is filling fast cannot wait, and a fast job would be done before a slower leak had shown.
        is_filling = live_bytes - self._listed_bytes >= self._urgent_bytes // 2
        is_due = self._readings >= self._spacing and waited_s >= _SHORTEST_S / _LISTS
        return self._lists == 0 or is_filling or is_due or waited_s >= _LONGEST_S / _LISTS

    def lacks_evidence(self) -> bool:
        """Whether it would be wasted without another list."""
        return self.is_open and self._lists < _FEWEST_LISTS

    def listed(self, live_bytes: int, now_s: float) -> None:
        is_fast = (live_bytes - self._listed_bytes) * _FAST_S >= self._urgent_bytes * (now_s - self._listed_s)
        if is_fast and live_bytes > self._listed_bytes:
            self._filling_until_s = now_s + _FAST_S
        self._lists += 1
        self._readings = 0
        self._listed_s = now_s
        self._listed_bytes = live_bytes

    def is_spent(self, now_s: float) -> bool:
        open_s = now_s - self._opened_s
        is_done = self._lists >= _LISTS and open_s >= _SHORTEST_S and now_s >= self._filling_until_s
        return is_done or open_s >= _LONGEST_S

    def close(self, now_s: float) -> None:
        self.is_open = False
        rest_s = max(now_s - self._opened_s, _SHORTEST_S) * _REST_WINDOWS * 2**self._windows
        self._rest_until_s = now_s + min(rest_s, _LONGEST_REST_S)
        self._windows += rest_s < _LONGEST_REST_S
