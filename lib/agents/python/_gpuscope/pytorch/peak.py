"""Works back from a snapshot, through its card's last events, to what was live at the highest point."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .sites import Block

# An event has the size that was asked for, which the allocator rounds up to this.
_BLOCK_BYTES = 512


def _rounded(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES


def blocks_at_peak(live: Sequence[Block], events: Sequence[dict[str, Any]]) -> list[Block]:
    """A free's event has the stack of its allocation, so the events need not reach back to that."""
    change = highest = 0
    peak_index = len(events)
    for index in range(len(events) - 1, -1, -1):
        event = events[index]
        if event["action"] == "alloc":
            change -= _rounded(event["size"])
        elif event["action"] == "free_requested":
            change += _rounded(event["size"])
            if change > highest:
                highest, peak_index = change, index

    blocks = {block[0]: block for block in live}
    for event in reversed(events[peak_index:]):
        if event["action"] == "alloc":
            blocks.pop(event["addr"], None)
        elif event["action"] == "free_requested":
            blocks[event["addr"]] = (event["addr"], _rounded(event["size"]), event.get("frames", ()))
    return list(blocks.values())
