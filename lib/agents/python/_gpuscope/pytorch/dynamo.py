"""Keeps torch.compile from compiling the agent, which runs inside the functions that it watches."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import ref


def _eval_frame(extension: Any) -> Any:
    return getattr(getattr(extension, "_dynamo", None), "eval_frame", None)


def never_compile(extension: Any, function: Callable[..., object]) -> None:
    """Takes torch._C. It does not cover what the function calls."""
    eval_frame = _eval_frame(extension)
    if hasattr(eval_frame, "set_code_exec_strategy"):
        action = eval_frame._FrameAction
        eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(action.SKIP, action.DEFAULT))
    elif hasattr(eval_frame, "skip_code"):
        eval_frame.skip_code(function.__code__)


def uncompiled(extension: Any, function: Callable[..., None]) -> Callable[..., None]:
    """Gives a function that calls this one with the compiler turned off."""
    set_callback = getattr(_eval_frame(extension), "set_eval_frame", None)
    if set_callback is None:
        return function

    def call(*args: object) -> None:
        callback = set_callback(None)
        try:
            function(*args)
        finally:
            set_callback(callback)

    never_compile(extension, call)
    return call


def compiling_test(torch: Any) -> Callable[[], bool]:
    """A function that the compiler takes to be true in the code that it traces."""
    before_2_3: Callable[[], bool] = getattr(torch._utils, "is_compiling", bool)
    return getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", before_2_3)


class CompiledCall:
    """Lets compiled code call a function, by setting `token` to None, which frees the token.

    Compiled code repeats an assignment. A real call would break its graph, and a count would recompile it each time.
    """

    def __init__(self, extension: Any, function: Callable[[], None]) -> None:
        def renew() -> None:
            self.token: set[None] | None = set()
            self._reference = ref(self.token, freed)

        def freed(_reference: object) -> None:
            renew()
            function()

        never_compile(extension, renew)
        never_compile(extension, freed)
        renew()
