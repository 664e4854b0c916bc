"""Turns a card's trace into a `scaling` message."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

from .cards import Card
from .model_calls import ModelCalls
from .projection import Failure, forward_rest, peak_ahead, state_copies
from .replay import Level, Marks, Point, Replay, WeightSizes, highest
from .tensors import Tensors
from .weights import Weights


class Traced(NamedTuple):
    steps: int
    """Those that the trace saw end."""
    ends_between_steps: bool
    is_expandable: bool
    has_default_settings: bool


class Scaling:
    """Lasts for one trace's messages, since it holds the job's weights."""

    def __init__(self, torch: Any, tensors: Tensors, weights: Weights, model: ModelCalls, traced: Traced) -> None:
        self._torch = torch
        self._tensors = tensors
        self._weights = weights
        self._model = model
        self._traced = traced
        self._parameters = weights.parameters(tensors)

    def of(self, card: Card, replay: Replay, marks: Marks, request_bytes: int | None) -> dict[str, object]:
        """`request_bytes` is None unless the step failed, and 0 on a card other than the one that failed."""
        sizes = self._weight_sizes(card.index)
        inputs = self._model.input_bytes
        input_bytes = sum(size for address, size in inputs.items() if address not in replay.addresses)
        levels = replay.levels(marks, sizes, input_bytes if sizes.own else 0)
        if self._model.is_data_parallel and not sizes.own:
            weight_bytes = sum(self._tensors.bytes_by_card(self._parameters).values())
            levels = [_with_replica(level, weight_bytes) for level in levels]
        if request_bytes is not None:
            levels.append(levels[-1]._replace(batch=levels[-1].batch + request_bytes))
        points = [point for level in levels for point in level.points()]

        traced = self._traced
        # Where inputs vary, a step that ended says nothing of the one that did not.
        is_complete = request_bytes is None or (traced.steps > 0 and not self._model.inputs_vary)
        projected = None
        if request_bytes is not None and traced.steps == 0 and not self._model.inputs_vary:
            projected = self._projected(card.index, replay, marks, levels, request_bytes)
        # DataParallel's copies go through streams of their own, each of which has its own cache.
        can_replay = traced.ends_between_steps and traced.has_default_settings and not self._model.is_data_parallel
        if traced.steps == 1 and marks.optimizer_starts:
            points += _first_passes(levels, marks, self._weights.usage(card.index).get("optimizerBytes", 0))
        return {
            "points": [
                {"fixedBytes": fixed, "batchBytes": batch} for fixed, batch in highest(points + (projected or []))
            ],
            "complete": is_complete,
            "projected": projected is not None,
            "dataParallel": self._model.is_data_parallel,
            "limitBytes": self._limit_bytes(card),
            "expandable": traced.is_expandable,
            "trace": replay.as_message(marks) if can_replay else None,
        }

    def _limit_bytes(self, card: Card) -> int | None:
        # PyTorch has told its cap since 2.6.
        read_share = getattr(self._torch._C, "_cuda_getMemoryFraction", None)
        share = read_share(card.index) if read_share else 1
        return int(share * card.capacity_bytes) if 0 < share < 1 else None

    def _weight_sizes(self, index: int) -> WeightSizes:
        sizes = WeightSizes(Counter(), Counter())
        for parameter in self._parameters:
            size = self._tensors.bytes_by_card([parameter]).get(index)
            if size:
                sizes.own[size] += 1
                if self._model.uses_autocast and self._tensors.get(parameter, "dtype") is self._torch.float32:
                    sizes.cast[size // 2] += 1
        return sizes

    def _projected(
        self, index: int, replay: Replay, marks: Marks, levels: list[Level], request_bytes: int
    ) -> list[Point] | None:
        """A later step's points, after a first that failed. None where the rest of it cannot be told."""
        tensors, model = self._tensors, self._model
        trained = [
            weight for weight in self._parameters if model.uses_gradients and tensors.get(weight, "requires_grad")
        ]
        trained_bytes = tensors.bytes_by_card(trained).get(index, 0)
        usage = self._weights.usage(index)
        copies = max((state_copies(tensors, optimizer) for optimizer in self._weights.optimizers()), default=0)
        state_bytes = max(0, copies * trained_bytes - usage.get("optimizerBytes", 0))
        unmade_bytes = state_bytes + max(0, trained_bytes - usage.get("gradientBytes", 0))
        # An optimiser like Adam works on one more copy of the weights.
        base_bytes = min(level.fixed for level in levels)
        optimizing = Point(base_bytes + trained_bytes * (1 + copies + (copies > 1)), 0)
        if marks.optimizer_starts:
            return [optimizing, *_first_passes(levels, marks, copies * trained_bytes)]
        if self._weights.has_uncalled_model(tensors):
            return None

        in_backward = self._torch._C._current_graph_task_id() != -1
        running = model.running(tensors)
        layers = model.layers(tensors, running) if running.modules and not in_backward else []
        # A replica has no weights of its own, and runs in a function of this name.
        if model.is_data_parallel and "_worker" in running.functions:
            return None
        rest = None
        if layers and not (model.is_data_parallel and "gather" in running.functions):
            rest = forward_rest(layers, running.rows)
            if rest is None:
                return None
        batch_sizes = [block.size for block in replay.live if block.kind == "batch"]
        failure = Failure(
            levels[-2], request_bytes, batch_sizes, in_backward, model.uses_gradients, model.uses_autocast
        )
        behind = [Point(level.fixed + level.unsure + state_bytes, level.batch) for level in levels]
        return [optimizing, *behind, peak_ahead(failure, rest, unmade_bytes)]


def _first_passes(levels: list[Level], marks: Marks, state_bytes: int) -> list[Point]:
    """The first step's passes as the second's will be, beside the optimiser's state."""
    passes = [level for level in levels if level.time <= marks.optimizer_starts[0]]
    return [Point(fixed + state_bytes, batch) for level in passes for fixed, batch in level.points()]


def _with_replica(level: Level, weight_bytes: int) -> Level:
    """DataParallel copies the weights in buffers of any size, and their gradients may be there too."""
    copied = min(level.batch, weight_bytes)
    gradients = min(level.batch - copied, weight_bytes)
    return Level(level.time, level.fixed + copied, level.unsure + gradients, level.batch - copied - gradients)
