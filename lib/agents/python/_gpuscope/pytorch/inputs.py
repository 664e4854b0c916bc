"""Sizes what a training step gives to its models, which tells longer inputs from a tensor that is concatenated to."""

from __future__ import annotations

from types import FrameType
from typing import Any

from ..references import collection_type, items_of
from .tensors import Tensors

# A step's later calls are taken to be like the last that was sized, so that a loop of small calls pays little.
_MOST_CALLS = 16
_MOST_VALUES = 256
_SIZELESS_TYPE_IDS = frozenset(map(id, (type(None), bool, int, float)))


def _bytes_in(tensors: Tensors, values: list[object]) -> int | None:
    """None if they include anything of unknown size, which may be the very input that grows."""
    total = 0
    for value in values:
        if len(values) > _MOST_VALUES:
            return None
        if issubclass(type(value), tensors.type):
            total += tensors.size_bytes(value)
        elif collection_type(value):
            values += items_of(value, _MOST_VALUES)
        elif id(type(value)) not in _SIZELESS_TYPE_IDS:
            return None
    return total


class Inputs:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._is_sizing, self._has_unknown = True, False
        self._calls = self._call_bytes = self._step_bytes = self._peak_bytes = 0

    @property
    def peak_bytes(self) -> int | None:
        return None if self._has_unknown else self._peak_bytes or None

    def start_step(self) -> None:
        self._is_sizing = not self._has_unknown
        self._calls = self._step_bytes = 0

    def add_call(self, frame: FrameType) -> None:
        # A validation's larger batches would hide the growth of those of training.
        if not self._is_sizing or not self._torch.is_grad_enabled():
            return
        self._calls += 1
        if self._calls <= _MOST_CALLS:
            variables = frame.f_locals
            # It stays so if this fails.
            self._has_unknown, self._is_sizing = True, False
            with Tensors(self._torch) as tensors:
                call_bytes = _bytes_in(tensors, [variables.get("args"), variables.get("kwargs")])
            if call_bytes is None:
                return
            self._has_unknown, self._is_sizing = False, True
            self._call_bytes = call_bytes
        self._step_bytes += self._call_bytes

    def end_step(self) -> None:
        self._is_sizing = False
        self._peak_bytes = max(self._peak_bytes, self._step_bytes)
