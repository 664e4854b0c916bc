"""Sizes parameters, gradients and optimiser state."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from weakref import ref

from ..references import Attributes, collection_type, items_of
from .tensors import Tensors

_MOST_OWNERS = 256
_MOST_ITEMS = 100_000


def members_of(value: object) -> list[object]:
    return items_of(value, _MOST_ITEMS) if collection_type(value) else []


def _parameters_of(modules: list[object], attributes: Attributes) -> Iterator[object]:
    seen = set()
    while modules:
        module = modules.pop()
        if id(module) not in seen:
            seen.add(id(module))
            own = attributes.of(module)
            yield from members_of(own.get("_parameters"))
            modules.extend(members_of(own.get("_modules")))


class Weights:
    """Knows the models and optimisers that it has been shown, for as long as the job keeps them."""

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._modules: dict[int, ref[object]] = {}
        self._optimizers: dict[int, ref[object]] = {}
        self._sizes: dict[str, dict[int, int]] = {}
        self.is_stale = False

    def add_module(self, module: object) -> None:
        self._add(self._modules, module)

    def add_optimizer(self, optimizer: object) -> None:
        self._add(self._optimizers, optimizer)

    def _add(self, owners: dict[int, ref[object]], owner: object) -> None:
        known = owners.get(id(owner))
        if (known is None and len(owners) < _MOST_OWNERS) or (known is not None and known() is None):
            owners[id(owner)] = ref(owner)
            self.is_stale = True

    def optimizers(self) -> list[object]:
        return _alive(self._optimizers)

    def _called_parameters(self, tensors: Tensors) -> list[object]:
        return list(_parameters_of(_alive(self._modules), tensors.attributes))

    def parameters(self, tensors: Tensors) -> list[object]:
        """Those of the models and of the optimisers, each once."""
        parameters = self._called_parameters(tensors)
        for optimizer in self.optimizers():
            for group in members_of(tensors.attributes.of(optimizer).get("param_groups")):
                parameters += members_of(dict.get(group, "params")) if issubclass(type(group), dict) else []  # type: ignore[call-overload]
        return list({id(value): value for value in parameters if issubclass(type(value), tensors.type)}.values())

    def has_uncalled_model(self, tensors: Tensors) -> bool:
        """Whether an optimiser has a matrix of weights that belongs to no model that has been called."""
        called = {id(parameter) for parameter in self._called_parameters(tensors)}
        return any(id(value) not in called and tensors.get(value, "ndim") > 1 for value in self.parameters(tensors))

    def measure(self, has_gradients: bool) -> None:
        """Gradients are all there only at an optimiser's step. At other times, their last size is kept at least."""
        self.is_stale = False
        with Tensors(self._torch) as tensors:
            parameters = self.parameters(tensors)
            states = [tensors.attributes.of(optimizer).get("state") for optimizer in self.optimizers()]
            state = [value for entries in states for entry in members_of(entries) for value in members_of(entry)]
            # Asking any other tensor for its gradient prints a warning.
            leaves = [parameter for parameter in parameters if tensors.get(parameter, "is_leaf")]
            gradients = tensors.bytes_by_card(tensors.get(leaf, "grad") for leaf in leaves)
            if not has_gradients and self._optimizers:
                for card, size in self._sizes.get("gradientBytes", {}).items():
                    gradients[card] = max(size, gradients.get(card, 0))
            self._sizes = {
                "parameterBytes": tensors.bytes_by_card(parameters),
                "gradientBytes": gradients,
                "optimizerBytes": tensors.bytes_by_card(state),
            }

    def usage(self, card: int) -> dict[str, int]:
        """Empty where no parameter was found, which is no proof that there is none."""
        is_known = card in self._sizes.get("parameterBytes", {})
        return {name: sizes.get(card, 0) for name, sizes in self._sizes.items()} if is_known else {}


def _alive(owners: dict[int, ref[object]]) -> list[object]:
    found = [(key, owner()) for key, owner in list(owners.items())]
    for key, owner in found:
        if owner is None:
            owners.pop(key, None)
    return [owner for _, owner in found if owner is not None]
