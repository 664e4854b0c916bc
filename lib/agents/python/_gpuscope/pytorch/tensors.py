"""Reads tensors without running a subclass's or a mode's code, and without touching their data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..references import Attributes


class Tensors:
    """Use it inside `with`."""

    def __init__(self, torch: Any) -> None:
        self.type: type = torch.Tensor
        self._base = torch.Tensor.__mro__[-2]
        self._no_overrides = torch._C.DisableTorchFunction()
        self._extension = torch._C
        self._plain_types = (torch.Tensor, torch.nn.Parameter)
        self.attributes = Attributes()

    def __enter__(self) -> Tensors:
        self._no_overrides.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._no_overrides.__exit__(*error)

    def get(self, tensor: object, name: str) -> Any:
        """One of the C++ class's properties."""
        return vars(self._base)[name].__get__(tensor)

    def address(self, tensor: object) -> int | None:
        """None unless it has memory of its own on a card. A fake, wrapped or sparse tensor has none."""
        is_plain = type(tensor) is self._plain_types[0] or type(tensor) is self._plain_types[1]
        if not is_plain and self._extension._dispatch_keys(tensor).has(self._extension.DispatchKey.Python):
            return None
        try:
            return int(self._base.data_ptr(tensor)) if self.get(tensor, "is_cuda") else None
        except RuntimeError:
            return None

    def size_bytes(self, tensor: object) -> int:
        return int(self._base.numel(tensor) * self._base.element_size(tensor))

    def bytes_by_card(self, values: Iterable[object]) -> dict[int, int]:
        """Counts each tensor among the values once."""
        sizes: dict[int, int] = {}
        seen = {0, None}
        for value in values:
            if not issubclass(type(value), self.type):
                continue
            # A sharded tensor keeps this rank's part there.
            tensor = self.attributes.of(value).get("_local_tensor", value)
            address = self.address(tensor)
            if address not in seen:
                seen.add(address)
                card = self._base.get_device(tensor)
                sizes[card] = sizes.get(card, 0) + self.size_bytes(tensor)
        return sizes

    def graph_size(self, tensors: Iterable[object], most: int) -> int:
        """The autograd nodes behind them, counted up to `most`."""
        seen: dict[int, object] = {}
        try:
            nodes = [self.get(tensor, "grad_fn") for tensor in tensors]
        except RuntimeError:
            # A view whose base has since been changed in place may refuse.
            return 0
        while nodes and len(seen) < most:
            node = nodes.pop()
            if node is not None and id(node) not in seen:
                seen[id(node)] = node
                nodes.extend(following for following, _ in node.next_functions)
        return len(seen)
