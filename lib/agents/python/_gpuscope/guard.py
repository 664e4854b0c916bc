"""Keeps the agent's failures from the job."""

from __future__ import annotations

import signal
import traceback
from collections.abc import Callable

from .protocol import report_problem

# A part that fails this often will go on failing, and would only cost the job time.
_MOST_FAILURES = 3
_MOST_MESSAGE_CHARACTERS = 200


def _is_from_signal_handler(error: Exception) -> bool:
    """Python runs a handler inside whatever code it interrupts. What that raises, such as a timeout, is the job's."""
    handlers = [signal.getsignal(number) for number in range(1, signal.NSIG)]
    codes = {getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


def guarded(framework: str, doing: str, function: Callable[..., object]) -> Callable[..., None]:
    """Gives a function that reports a failure as a problem, in the words "`doing` failed", and does not raise it."""
    failures = 0

    def call(*args: object) -> None:
        nonlocal failures
        if failures >= _MOST_FAILURES:
            return
        try:
            function(*args)
        except Exception as error:
            if _is_from_signal_handler(error):
                raise
            failures += 1
            message = str(error).partition("\n")[0][:_MOST_MESSAGE_CHARACTERS]
            report_problem(framework, f"{doing} failed ({type(error).__name__}: {message})")

    return call
