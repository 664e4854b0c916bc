"""What the calls of a job's modules show of its model, while its first steps are traced."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterator
from math import prod
from types import CodeType, FrameType
from typing import Any, NamedTuple

from ..references import named, variables_of
from .tensors import Tensors
from .weights import members_of


class Layer(NamedTuple):
    """A module that has a matrix of weights."""

    width: int
    words: int
    """The rows of an embedding."""
    is_convolution: bool
    is_trained: bool
    has_run: bool
    calls: int


class Running(NamedTuple):
    """Where this thread is."""

    modules: list[object]
    """Outermost first."""
    rows: int
    """The vectors in the innermost one's input, such as one for each token."""
    functions: set[str]


class ModelCalls:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._call_code: CodeType = torch.nn.Module._call_impl.__code__
        self._calls: Counter[int] = Counter()
        self.uses_autocast = self.uses_gradients = self.is_data_parallel = self.inputs_vary = False
        self._shapes: dict[int, list[object]] = {}
        self.input_bytes: dict[int | None, int] = {}
        """The first call's arguments, by address."""

    def note_any(self, frame: FrameType) -> None:
        self._calls[id(frame.f_locals["self"])] += 1
        self.uses_autocast |= self._torch.is_autocast_enabled()

    def note_outermost(self, frame: FrameType) -> None:
        variables = variables_of(frame)
        self.is_data_parallel |= issubclass(type(variables["self"]), self._torch.nn.DataParallel)
        self.uses_gradients = self._torch.is_grad_enabled()
        self.uses_autocast |= self._torch.is_autocast_enabled()
        with Tensors(self._torch) as tensors:
            arguments = _tensor_arguments(tensors, variables)
            shapes = [tensors.get(tensor, "shape") for tensor in arguments]
            self.inputs_vary |= self._shapes.setdefault(id(variables["self"]), shapes) != shapes
            for tensor in () if self.input_bytes else arguments:
                self.input_bytes[tensors.address(tensor)] = sum(tensors.bytes_by_card([tensor]).values())

    def running(self, tensors: Tensors) -> Running:
        modules: list[object] = []
        functions = set()
        rows = 0
        frame: FrameType | None = sys._getframe()
        while frame:
            functions.add(frame.f_code.co_name)
            if frame.f_code is self._call_code:
                variables = variables_of(frame)
                modules.insert(0, variables["self"])
                rows = rows or sum(_rows(tensors, tensor) for tensor in _tensor_arguments(tensors, variables)[:1])
            frame = frame.f_back
        return Running(modules, rows, functions)

    def layers(self, tensors: Tensors, running: Running) -> list[Layer]:
        """Those of the outermost running module, in the order in which they were added."""
        unfinished = {id(module) for module in running.modules}
        seen: set[int] = set()

        def walk(module: object, has_run: bool) -> Iterator[Layer]:
            if id(module) in seen:
                return
            seen.add(id(module))
            own = tensors.attributes.of(module)
            calls = self._calls[id(module)]
            # A module may use a child's weights without calling it.
            has_run = has_run or (calls > 0 and id(module) not in unfinished)
            weights = [
                weight
                for name, weight in named(own.get("_parameters", {})).items()
                if "weight" in name and issubclass(type(weight), tensors.type) and tensors.get(weight, "ndim") > 1
            ]
            if weights:
                shapes = [tensors.get(weight, "shape") for weight in weights]
                is_embedding = issubclass(type(module), self._torch.nn.Embedding)
                # Quantised weights are packed into another shape.
                features = own.get("out_features")
                yield Layer(
                    width=features if type(features) is int else sum(shape[is_embedding] for shape in shapes),
                    words=shapes[0][0] if is_embedding else 0,
                    is_convolution=len(shapes[0]) > 2,
                    is_trained=any(tensors.get(weight, "requires_grad") for weight in weights),
                    has_run=has_run,
                    calls=calls,
                )
            for child in members_of(own.get("_modules")):
                yield from walk(child, has_run)

        return list(walk(running.modules[0], False))


def _rows(tensors: Tensors, tensor: object) -> int:
    shape = tensors.get(tensor, "shape")
    # Each whole number is a token.
    return int(prod(shape[:-1] if tensors.get(tensor, "dtype").is_floating_point else shape))


def _tensor_arguments(tensors: Tensors, variables: dict[str, Any]) -> list[object]:
    arguments = [*members_of(variables.get("args")), *members_of(variables.get("kwargs"))]
    return [value for value in arguments if issubclass(type(value), tensors.type)]
