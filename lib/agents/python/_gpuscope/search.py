"""Walks from the job's variables to its tensors, and says by what names each was reached."""

from __future__ import annotations

import gc
import sys
from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from threading import get_ident
from traceback import walk_stack
from types import FrameType, FunctionType, GeneratorType, MethodType, ModuleType, TracebackType
from typing import Any, NamedTuple

from .frames import is_agents, is_users
from .originals import time
from .references import Attributes, collection_type, items_of, named, namespace_of, variables_of

# What leaked while stacks were on is at one end of its collection.
_MOST_ITEMS = 400
_MOST_DEPTH = 16
_PLAIN_TYPE_IDS = frozenset(map(id, (type(None), bool, int, float, complex, str, bytes)))
_EXACT_COLLECTION_IDS = frozenset(map(id, (list, dict, tuple, set, OrderedDict)))
# nn.Module keeps these attributes in dicts of its own.
_ATTRIBUTE_DICTS = ("_modules", "_parameters", "_buffers")
_variables_of_module = vars(ModuleType)["__dict__"].__get__
_CACHED_FUNCTION = type(lru_cache(len))

# A key is the job's data, and so never travels.
ITEM = "[…]"


class Reference(NamedTuple):
    value: Any
    name: str
    """A variable, an attribute or `ITEM`."""
    parent: Reference | None = None
    scope: str | None = None
    """Set where a path starts afresh, as in "the closure of save"."""
    depth: int = 0


def _frames() -> list[FrameType]:
    """Outermost first, since an outer variable is the better name for what is passed inwards."""
    innermost = sys._current_frames()
    # A frame that holds itself is a cycle, which would keep the variables of all its callers alive.
    innermost[get_ident()] = sys._getframe(1)
    frames = [frame for start in innermost.values() for frame, _ in walk_stack(start)]
    return [frame for frame in reversed(frames) if not is_agents(frame.f_code.co_filename)]


def _roots(users: bool) -> Iterator[Reference]:
    """The variables of the user's own code, or else those of libraries."""
    seen = set()
    for module_name, module in [("__main__", sys.modules.get("__main__")), *named(sys.modules).items()]:
        if not issubclass(type(module), ModuleType) or id(module) in seen or module_name.startswith("_gpuscope"):
            continue
        seen.add(id(module))
        variables = _variables_of_module(module)
        file, is_main = variables.get("__file__"), module_name == "__main__"
        if users == (is_main or (type(file) is str and is_users(file))):
            prefix = "" if is_main else f"{module_name}."
            yield from (Reference(value, prefix + name) for name, value in named(variables).items() if name[:2] != "__")
    for frame in _frames():
        if users == is_users(frame.f_code.co_filename):
            yield from (Reference(value, name) for name, value in variables_of(frame).items())
            # A notebook, or a script under runpy, has globals that belong to no module.
            if users and frame.f_code.co_name == "<module>":
                yield from (
                    Reference(value, name) for name, value in named(frame.f_globals).items() if name[:2] != "__"
                )


def _captured_by(function: FunctionType) -> Iterator[tuple[str, object, str | None]]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):
            yield name, cell.cell_contents, f"the closure of {code.co_name}"
    defaults = zip(reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()))
    for name, value in (*defaults, *(function.__kwdefaults__ or {}).items()):
        yield name, value, f"the defaults of {code.co_name}"


def _children(value: Any, attributes: Attributes) -> Iterator[tuple[str, object, str | None]]:
    kind = type(value)
    if collection_type(value):
        yield from ((ITEM, item, None) for item in items_of(value, _MOST_ITEMS))
    elif issubclass(kind, type):
        yield from ((name, item, None) for name, item in list(namespace_of(value).items()) if name[:2] != "__")
        return
    elif issubclass(kind, ModuleType):
        return
    elif kind is FunctionType:
        yield from _captured_by(value)
    elif kind is MethodType:
        yield "__self__", value.__self__, None
        return
    elif kind is _CACHED_FUNCTION:
        # With no limit, its results are in a dict.
        yield from (("cache", item, None) for item in gc.get_referents(value) if type(item) is dict)
    elif kind is GeneratorType and value.gi_frame:
        scope = f"the generator {value.gi_code.co_name}"
        yield from ((name, item, scope) for name, item in variables_of(value.gi_frame).items())
        return
    elif kind is TracebackType:
        yield from ((name, item, None) for name, item in variables_of(value.tb_frame).items())
        yield "tb_next", value.tb_next, None
        return
    elif issubclass(kind, BaseException):
        yield "__traceback__", vars(BaseException)["__traceback__"].__get__(value), None
    for name, item in attributes.of(value).items():
        if name in _ATTRIBUTE_DICTS and issubclass(type(item), dict):
            yield from ((inner_name, inner, None) for inner_name, inner in named(item).items())
        else:
            yield name, item, None


def find_instances(kind: type, in_libraries: bool, deadline_s: float) -> Iterator[Reference]:
    """Nearest first, until `time.thread_time()` passes the deadline. An instance comes once for each referrer."""
    attributes = Attributes()
    seen: dict[int, object] = {}
    queue: deque[Reference] = deque()

    def visit(reference: Reference) -> Iterator[Reference]:
        value = reference.value
        if issubclass(type(value), kind):
            yield reference
        if id(value) not in seen and reference.depth < _MOST_DEPTH:
            seen[id(value)] = value
            queue.append(reference)

    for root in _roots(users=not in_libraries):
        if id(type(root.value)) not in _PLAIN_TYPE_IDS:
            yield from visit(root)
    while queue and time.thread_time() < deadline_s:
        parent = queue.popleft()
        for name, value, scope in _children(parent.value, attributes):
            # Each nn.Module has a dozen empty collections.
            if id(type(value)) not in _PLAIN_TYPE_IDS and (id(type(value)) not in _EXACT_COLLECTION_IDS or value):
                yield from visit(Reference(value, name, parent, scope, parent.depth + 1))


def find_again(trail: Sequence[tuple[str, int]]) -> Reference | None:
    """Follows the names and ids by which a search went from a variable of the user's, if they are still there."""
    attributes = Attributes()
    found = next((root for root in _roots(users=True) if (root.name, id(root.value)) == trail[0]), None)
    for link in trail[1:]:
        if found is None:
            break
        children = (Reference(value, name, found, scope) for name, value, scope in _children(found.value, attributes))
        found = next((child for child in children if (child.name, id(child.value)) == link), None)
    return found
