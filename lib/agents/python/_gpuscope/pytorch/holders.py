"""Names the variable that keeps a site's memory alive."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from ..originals import time
from ..protocol import MOST_HOLDERS
from ..references import class_name, collection_type, items_of
from ..search import ITEM, Reference, find_again, find_instances
from .sites import Site
from .tensors import Tensors

# The job waits for a search, which first has this long for the user's variables, and then as long for libraries'.
_SEARCH_S = 0.05
# About 20 ms of work.
_MOST_GRAPH_NODES = 20_000
_MOST_GRAPHS = 32
_MOST_PATH_CHARACTERS = 200


def _chain(reference: Reference) -> list[Reference]:
    """From the variable to the value."""
    chain = [reference]
    while chain[-1].parent:
        chain.append(chain[-1].parent)
    return chain[::-1]


def _name(reference: Reference) -> tuple[str, str]:
    """Its path, and the words for where that starts."""
    path = scope = ""
    for link in _chain(reference):
        if link.scope or not path:
            path, scope = link.name, f", in {link.scope}" if link.scope else ""
        elif link.name.isdigit():
            path += f"[{link.name}]"
        elif link.name != "__self__":
            path += link.name if link.name == ITEM else f".{link.name}"
    return path[-_MOST_PATH_CHARACTERS:], scope


def _owner(references: Sequence[Reference]) -> Reference:
    """Of tensors with one path: the outermost collection in which they differ, or else the innermost, or the tensor."""
    chains = [_chain(reference) for reference in references]
    first = chains[0]
    collections = [depth for depth in range(len(first) - 1) if first[depth + 1].name == ITEM]
    for depth in collections:
        if len({id(chain[depth + 1].value) for chain in chains if len(chain) == len(first)}) > 1:
            return first[depth]
    return first[collections[-1]] if collections else first[-1]


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _describe(owner: Reference, tensor_type: type, with_graph: bool) -> str:
    path, scope = _name(owner)
    base = collection_type(owner.value)
    if not base:
        return f"{path}, a tensor{' and the graph behind it' if with_graph else ''}{scope}"
    items = items_of(owner.value, 32)
    nouns = {"tensor" if issubclass(type(item), tensor_type) else class_name(item) for item in items}
    noun = nouns.pop() if len(nouns) == 1 else "item"
    if noun != "tensor" and noun not in ("list", "dict", "tuple", "item"):
        noun += " object"
    graphs = " and the graphs behind them" if with_graph else ""
    return f"{path}, a {base.__name__} of {_plural(base.__len__(owner.value), noun)}{graphs}{scope}"


class HolderSearch:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        # By path, at the last search. Every step has a graph, so only one that has grown can be blamed.
        self._graph_sizes: dict[tuple[str, str], int] = {}
        # The way to each collection that was named, and whether it holds graphs. A list cannot be referred to weakly.
        self._trails: dict[tuple[str, str], tuple[list[tuple[str, int]], bool]] = {}

    def recount(self) -> list[str]:
        """Describes the collections that it has named, as they are now."""
        found = ((find_again(trail), with_graph) for trail, with_graph in self._trails.values())
        return [_describe(owner, self._torch.Tensor, with_graph) for owner, with_graph in found if owner]

    def _remember(self, owner: Reference, with_graph: bool) -> str:
        if collection_type(owner.value):
            self._trails[_name(owner)] = [(link.name, id(link.value)) for link in _chain(owner)], with_graph
        return _describe(owner, self._torch.Tensor, with_graph)

    def name(self, sites: Sequence[Site]) -> None:
        """Sets `held_by` where it finds one, trying hardest for the first site. It keeps nothing of the job's."""
        earlier, self._trails = self._trails, {}
        with Tensors(self._torch) as tensors:
            paths: dict[tuple[str, str], list[Reference]] = {}
            graph_sizes: dict[tuple[str, str], int] = {}
            for in_libraries in (False, True):
                for reference in find_instances(tensors.type, in_libraries, time.thread_time() + _SEARCH_S):
                    paths.setdefault(_name(reference), []).append(reference)
                growing_graph = self._growing_graph(tensors, paths, graph_sizes)
                self._name_among(tensors, [site for site in sites if not site.held_by], paths, growing_graph)
                # The user's graphs have to be measured twice before libraries are worth a search.
                if sites[0].held_by or graph_sizes.keys() - self._graph_sizes.keys():
                    break
            self._graph_sizes = graph_sizes
        # Those of the sites that grow now come first.
        self._trails = dict(list({**self._trails, **earlier, **self._trails}.items())[:MOST_HOLDERS])

    def _name_among(
        self,
        tensors: Tensors,
        sites: Sequence[Site],
        paths: dict[tuple[str, str], list[Reference]],
        growing_graph: Reference | None,
    ) -> None:
        addressed = [
            (address, path, reference)
            for path, references in paths.items()
            for reference in references
            if (address := tensors.address(reference.value))
        ]
        for site in sites:
            starts = sorted(site.blocks)
            found: dict[tuple[str, str], dict[int, Reference]] = {}
            for address, path, reference in addressed:
                # A view starts anywhere inside its block.
                start = starts[bisect_right(starts, address) - 1]
                if start <= address < start + site.blocks[start]:
                    found.setdefault(path, {}).setdefault(start, reference)
            best = max(found.values(), key=lambda held: sum(map(site.blocks.__getitem__, held)), default={})
            held_bytes = sum(map(site.blocks.__getitem__, best))
            # A collection is only sampled, so many finds say as much as most of the bytes do.
            is_direct = 2 * held_bytes >= site.live_bytes or (len(best) > 1 and not growing_graph) or len(best) >= 100
            if is_direct:
                site.held_by = self._remember(_owner(list(best.values())), with_graph=False)
            elif growing_graph:
                site.held_by = self._remember(growing_graph, with_graph=True)

    def _growing_graph(
        self, tensors: Tensors, paths: dict[tuple[str, str], list[Reference]], sizes: dict[tuple[str, str], int]
    ) -> Reference | None:
        """The holder of the graph that grew most since the last search. Adds what it measures to `sizes`."""
        most_growth, holder = 0, None
        budget = 2 * _MOST_GRAPH_NODES
        for path, references in paths.items():
            # A collection's graphs are judged from a few of them, which also bounds the work.
            samples = [reference.value for reference in references[:3]]
            size = tensors.graph_size(samples, min(budget, _MOST_GRAPH_NODES)) if len(sizes) < _MOST_GRAPHS else 0
            if size == 0:
                continue
            budget -= size
            is_endless = size >= _MOST_GRAPH_NODES
            owner = _owner(references)
            base = collection_type(owner.value)
            sizes[path] = size = size * base.__len__(owner.value) // len(samples) if base else size
            growth = size if is_endless else size - self._graph_sizes.get(path, size)
            if growth > most_growth:
                most_growth, holder = growth, owner
        return holder
