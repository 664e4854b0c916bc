"""Estimates the rest of a first step that ran out of memory, from what the model and the optimiser had left to do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..references import class_name
from .model_calls import Layer
from .replay import Level, Point
from .tensors import Tensors

# A transformer's block has four matrices. Until one block has run, nothing shows what attention takes.
_LEAST_LAYERS_RUN = 4
# A loss holds its input, the log-softmax and the gradient of each, in single precision.
_LOSS_COPIES = 4
_LOSS_ELEMENT_BYTES = 4
# Any other backward step holds the gradients of its result and of its input.
_BACKWARD_COPIES = 2
# The size of a request that failed has been rounded up to this.
_SEGMENT_BYTES = 2 * 2**20


class Failure(NamedTuple):
    level: Level
    request_bytes: int
    batch_sizes: list[int]
    """Of the live blocks that grow with the batch."""
    in_backward: bool
    keeps_activations: bool
    uses_autocast: bool


class ForwardRest(NamedTuple):
    """What a forward pass had left to do."""

    ratio: float
    """The width of the layers ahead, over that of those behind."""
    head_bytes: int


def forward_rest(layers: Sequence[Layer], rows: int) -> ForwardRest | None:
    """A layer's activations are taken to go with the width of its output."""
    # Frozen layers at the front keep no activations.
    first = next((index for index, layer in enumerate(layers) if layer.is_trained), 0)
    behind = [layer for layer in layers[first:] if layer.has_run]
    ahead = [layer for layer in layers if not layer.has_run]
    # A convolution's output goes with the resolution, and a layer in a loop may run any number of times.
    if any(layer.is_convolution for layer in ahead) or any(layer.calls > 1 for layer in behind):
        return None
    if len(behind) < _LEAST_LAYERS_RUN or not rows:
        return None
    head_width = ahead.pop().width if ahead else 0
    embeddings = [layer for layer in layers if layer.words]
    if head_width == 0 or any(layer.width == head_width for layer in embeddings):
        # With no layer of its own, a language model's head is its embedding.
        head_width = max([head_width, *(layer.words for layer in embeddings)])
    ratio = sum(layer.width for layer in ahead) / sum(layer.width for layer in behind)
    return ForwardRest(ratio, rows * head_width * _LOSS_ELEMENT_BYTES)


def state_copies(tensors: Tensors, optimizer: object) -> int:
    """How many tensors the size of its weights an optimiser keeps. One that is not SGD is taken to be like Adam."""
    defaults = tensors.attributes.of(optimizer).get("defaults")
    options = defaults if type(defaults) is dict else {}
    if class_name(optimizer) == "SGD":
        return 1 if options.get("momentum") != 0 else 0
    return 3 if options.get("amsgrad") is True or options.get("centered") is True else 2


def peak_ahead(failure: Failure, rest: ForwardRest | None, unmade_bytes: int) -> Point:
    """`rest` is None once the forward pass is over. `unmade_bytes` are the gradients and state that are yet to come."""
    level, request = failure.level, failure.request_bytes
    largest = max([request, *failure.batch_sizes])

    def live_copies(size: int) -> int:
        return sum(abs(size - other) <= _SEGMENT_BYTES for other in failure.batch_sizes)

    if not failure.keeps_activations:
        # A result, and one more made from it.
        ahead = 2 * max(largest, rest.head_bytes if rest else 0)
    elif rest:
        loss_bytes = max(_LOSS_COPIES * rest.head_bytes, _BACKWARD_COPIES * largest)
        ahead = round((level.batch + level.unsure) * rest.ratio) + loss_bytes
    elif failure.uses_autocast and not live_copies(largest // 2):
        # The loss has yet to make its copy in single precision.
        ahead = max(2 * _LOSS_COPIES - live_copies(largest), _LOSS_COPIES) * largest
    else:
        copies = live_copies(largest) + (largest - request <= _SEGMENT_BYTES)
        missing = _LOSS_COPIES - copies if copies <= _LOSS_COPIES else _BACKWARD_COPIES
        ahead = request + (min(missing, 1) if failure.in_backward else missing) * largest
    return Point(level.fixed + level.unsure + unmade_bytes, level.batch + ahead)
