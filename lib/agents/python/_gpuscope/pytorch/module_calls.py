"""Notices each call of a module that no other module made.

A global forward hook would change the job: torch.compile warns of one, and traces it. A wrapper around `__call__`
would show in every traceback. But each call of a module first asks torch._C for the tracing state, in every release,
and both compilers know that function by whatever is under its name when they load.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from .dynamo import never_compile

_NAME = "_get_tracing_state"


class ModuleCalls:
    def __init__(self, extension: Any) -> None:
        """Takes torch._C, before the rest of PyTorch has been imported."""
        self._extension = extension
        self._call_code: CodeType | None = None
        self._listener: Callable[[FrameType], None] | None = None
        self.any_listener: Callable[[FrameType], None] | None = None
        """While it is set, it hears of nested calls too."""
        tracing_state = getattr(extension, _NAME)
        get_frame = sys._getframe

        def _get_tracing_state() -> object:
            listener = self._listener
            if listener is not None:
                call_code, any_listener = self._call_code, self.any_listener
                if any_listener is not None and get_frame().f_back is not None and get_frame(1).f_code is call_code:
                    any_listener(get_frame(1))
                try:
                    # Most calls come straight from another module's forward, so this is all that most cost.
                    is_nested = get_frame(4).f_code is call_code
                except ValueError:
                    is_nested = False
                if not is_nested and get_frame().f_back is not None and get_frame(1).f_code is call_code:
                    caller = get_frame(1).f_back
                    while caller is not None and caller.f_code is not call_code:
                        caller = caller.f_back
                    if caller is None:
                        listener(get_frame(1))
            return tracing_state()

        self._function = _get_tracing_state
        setattr(extension, _NAME, _get_tracing_state)

    def protect(self) -> None:
        never_compile(self._extension, self._function)

    def listen(self, module_class: Any, listener: Callable[[FrameType], None]) -> None:
        """The listener is given the call's own frame."""
        self._call_code = module_class._call_impl.__code__
        if self._call_code is None or _NAME not in self._call_code.co_names:
            raise NotImplementedError("this release calls modules in a new way")
        self._listener = listener

    def stop(self) -> None:
        self._listener = None
