"""Reads the job's objects without running any of its code: no property, `__getattr__`, `__iter__` or `__repr__`."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from inspect import CO_OPTIMIZED
from itertools import islice
from types import FrameType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

COLLECTIONS = (list, dict, tuple, deque, set, frozenset)

# A metaclass can override these too.
_name_of = vars(type)["__name__"].__get__
_bases_of = vars(type)["__mro__"].__get__
namespace_of = vars(type)["__dict__"].__get__


def class_name(value: object) -> str:
    return str(_name_of(type(value)))


def collection_type(value: object) -> Any:
    """The built-in collection that it is or extends, whose methods are safe to call on it; else None."""
    kind = type(value)
    return next(base for base in COLLECTIONS if issubclass(kind, base)) if issubclass(kind, COLLECTIONS) else None


def items_of(collection: Any, most: int) -> list[object]:
    """A dict gives its values. Past `most`, it gives those at its two ends, where the newest are."""
    base = collection_type(collection)
    items: Iterable[object] = dict.values(collection) if base is dict else base.__iter__(collection)
    everything = list(items) if base.__len__(collection) <= most or base in (set, frozenset) else None
    if everything is not None:
        return everything[:most]
    backwards = reversed(dict.values(collection)) if base is dict else _reversed(base, collection, most)
    return [*islice(backwards, most // 2), *islice(items, most // 2)]


def _reversed(base: Any, collection: Any, most: int) -> Iterable[object]:
    items: Iterable[object]
    items = tuple.__getitem__(collection, slice(-most, None))[::-1] if base is tuple else base.__reversed__(collection)
    return items


class Attributes:
    """Reads instances' dicts and slots. It remembers each class's layout, so keep one only for one search."""

    def __init__(self) -> None:
        self._layouts: dict[int, tuple[type, Any, list[tuple[str, Any]]]] = {}

    def of(self, value: object) -> dict[str, Any]:
        kind = type(value)
        _, dict_reader, slots = self._layouts.get(id(kind)) or self._learn(kind)
        own = dict_reader.__get__(value) if dict_reader else None
        attributes = named(own) if issubclass(type(own), dict) else {}
        for name, slot in slots:
            with suppress(AttributeError):
                attributes[name] = slot.__get__(value)
        return attributes

    def _learn(self, kind: type) -> tuple[type, Any, list[tuple[str, Any]]]:
        dict_reader = None
        slots = []
        for base in _bases_of(kind):
            for name, member in list(namespace_of(base).items()):
                if name == "__dict__" and type(member) in (GetSetDescriptorType, MemberDescriptorType):
                    dict_reader = dict_reader or member
                elif type(member) is MemberDescriptorType and not name.startswith("__"):
                    slots.append((name, member))
        self._layouts[id(kind)] = layout = (kind, dict_reader, slots)
        return layout


def named(namespace: Any) -> dict[str, Any]:
    """A copy of a dict's entries whose keys are plain strings."""
    return {name: value for name, value in list(dict.items(namespace)) if type(name) is str}


def variables_of(frame: FrameType) -> dict[str, Any]:
    """A function's local variables. A module's or a class's frame has none."""
    code = frame.f_code
    if not code.co_flags & CO_OPTIMIZED:
        return {}
    view = frame.f_locals
    names = (*code.co_varnames, *code.co_cellvars, *code.co_freevars)
    variables = {name: view[name] for name in names if name in view}
    # Before Python 3.13 this is a copy that stays with the frame, and would keep these values alive. It has three
    # references here, unless the job has it too, from locals().
    if type(view) is dict and sys.getrefcount(view) <= 3:
        for name in variables:
            del view[name]
    return variables
