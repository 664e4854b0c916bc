"""Groups a snapshot's live blocks by the lines that allocated them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from ..frames import is_agents, is_third_party, is_users
from ..protocol import MOST_LINE_BYTES, MOST_SITES, MOST_STACK_FRAMES

if TYPE_CHECKING:
    Stack = tuple[tuple[str, int, str], ...]
    """Each frame's file, line and function, innermost first."""
    Block = tuple[int, int, Sequence[dict[str, Any]]]
    """An address, a size, and PyTorch's frames."""

# What a frame's keys and numbers add to a line, and the most that JSON makes of one character that is not ASCII.
_FRAME_BYTES = 48
_ESCAPE_BYTES = 12


class Site:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.blocks: dict[int, int] = {}
        """Sizes by address."""
        self.live_bytes = 0
        self.held_by: str | None = None

    def forget(self, addresses: frozenset[int]) -> None:
        self.blocks = {address: size for address, size in self.blocks.items() if address not in addresses}
        self.live_bytes = sum(self.blocks.values())


def _stack_of(frames: Sequence[dict[str, Any]]) -> Stack:
    """One call of a model allocates by hundreds of paths, so this keeps only the frames that a user would look at.

    Those are the user's own, and the innermost of a package that they called, or else all that there are.
    """
    stack = [(frame["filename"], frame["line"], frame["name"]) for frame in frames]
    called = takewhile(lambda frame: not is_users(frame[0]), stack)
    in_package = [frame for frame in called if is_third_party(frame[0])][:1]
    own = [frame for frame in stack if is_users(frame[0])]
    kept = in_package + own if own else [frame for frame in stack if not is_agents(frame[0])]
    return tuple(kept[:MOST_STACK_FRAMES])


class SiteTable:
    """The sites of one card. Keep it no longer than the snapshot that its blocks come from."""

    def __init__(self) -> None:
        self.sites: dict[Stack, Site] = {}
        # A snapshot has one dict for each distinct frame, so their ids identify a stack at little cost.
        self._by_frame_ids: dict[tuple[int, ...], tuple[Site, object]] = {}

    def add(self, blocks: Iterable[Block]) -> None:
        for address, size, frames in blocks:
            ids = tuple(map(id, frames))
            if ids not in self._by_frame_ids:
                stack = _stack_of(frames)
                self._by_frame_ids[ids] = (self.sites.setdefault(stack, Site(stack)), frames)
            site = self._by_frame_ids[ids][0]
            site.blocks[address] = size
            site.live_bytes += size


def live_blocks(segment: dict[str, Any]) -> list[Block]:
    blocks = []
    address = segment["address"]
    for block in segment["blocks"]:
        if block["state"] == "active_allocated":
            blocks.append((address, block["size"], block.get("frames", ())))
        address += block["size"]
    return blocks


def _text_bytes(text: str) -> int:
    return len(text) * (2 if text.isascii() and text.isprintable() else _ESCAPE_BYTES)


def to_messages(sites: Iterable[Site]) -> list[dict[str, object]]:
    """As many of the first sites as one message has room for."""
    messages: list[dict[str, object]] = []
    room = MOST_LINE_BYTES - 2**10
    for site in sites:
        room -= _text_bytes(site.held_by or "") + 2 * _FRAME_BYTES
        room -= sum(_text_bytes(file + name) + _FRAME_BYTES for file, _, name in site.stack)
        if room < 0 or len(messages) == MOST_SITES:
            break
        stack = [{"file": file, "line": line, "name": name} for file, line, name in site.stack]
        holder = {"heldBy": site.held_by} if site.held_by else {}
        messages.append({"stack": stack, "liveBytes": site.live_bytes, "count": len(site.blocks), **holder})
    return messages
