"""The allocator's counters for each card."""

from __future__ import annotations

from typing import Any

from ..protocol import Origin

FRAMEWORK = "pytorch"


class Card:
    """Its totals and peaks run from the start of the process, whatever the job resets."""

    def __init__(self, torch: Any, index: int) -> None:
        # The public function first counts the cards through NVML, under an `except` that swallows a job's timeout.
        properties = torch.cuda._get_device_properties(index)
        # PyTorch has had it since 2.5.
        uuid = getattr(properties, "uuid", None)
        self.origin = Origin(FRAMEWORK, index, f"GPU-{uuid}" if uuid else None)
        self.index = index
        self.capacity_bytes: int = properties.total_memory
        self.live_bytes = self.peak_live_bytes = self._peak_reserved_bytes = 0
        self._stats: dict[str, Any] = {}
        self._totals = {"num_alloc_retries": 0, "num_ooms": 0}

    def update(self, stats: dict[str, Any]) -> None:
        live = stats["allocated_bytes"]["all"]
        self.live_bytes = live["current"]
        self.peak_live_bytes = max(self.peak_live_bytes, live["peak"])
        self._peak_reserved_bytes = max(self._peak_reserved_bytes, stats["reserved_bytes"]["all"]["peak"])
        for name in self._totals:
            now, before = stats[name], self._stats.get(name, 0)
            self._totals[name] += now - before if now >= before else now
        self._stats = stats

    def forget_counts(self) -> None:
        """The job is about to set them to zero."""
        self._stats.update(dict.fromkeys(self._totals, 0))

    def usage(self) -> dict[str, object]:
        return {
            "liveBytes": self.live_bytes,
            "liveCount": self._stats["allocation"]["all"]["current"],
            "reservedBytes": self._stats["reserved_bytes"]["all"]["current"],
            "peakLiveBytes": self.peak_live_bytes,
            "peakReservedBytes": self._peak_reserved_bytes,
            "retries": self._totals["num_alloc_retries"],
            "failures": self._totals["num_ooms"],
        }


class Cards:
    """Those on which the job has asked for memory. Reading the counters makes no context on the others."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._read_stats = torch._C._cuda_memoryStats
        self._count: int = torch._C._cuda_getDeviceCount()
        self.used: dict[int, Card] = {}

    def read(self, find_new: bool = True) -> list[Card]:
        for index in range(self._count) if find_new or not self.used else list(self.used):
            stats = self._read_stats(index)
            if index not in self.used and (stats["reserved_bytes"]["all"]["peak"] or stats["num_ooms"]):
                self.used[index] = Card(self._torch, index)
            if index in self.used:
                self.used[index].update(stats)
        return list(self.used.values())
