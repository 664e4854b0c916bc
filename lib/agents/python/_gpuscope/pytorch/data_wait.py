"""Times the job's waits for a DataLoader."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from threading import get_ident

from ..originals import time


class DataWait:
    """Only the thread that runs the model is kept waiting: another that reads ahead is there to spare it."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self.thread = get_ident()
        self._total_s: float | None = None
        self._since_s: float | None = None

    def total_ms(self) -> float | None:
        """With the wait in progress. None until a loader has been used."""
        total_s, since_s = self._total_s, self._since_s
        if total_s is None:
            return None
        return round((total_s + (time.monotonic() - since_s if since_s else 0)) * 1000, 1)

    def timed(self, method: Callable[[object], object]) -> Callable[[object], object]:
        @wraps(method)
        def wait(loader: object) -> object:
            # One loader may read from another.
            if self._since_s is not None or get_ident() != self.thread:
                return method(loader)
            self._total_s = self._total_s or 0.0
            self._since_s = since_s = time.monotonic()
            try:
                return method(loader)
            except BaseException as error:
                # From Python 3.11, this keeps our frame out of the traceback.
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise
            finally:
                self._since_s = None
                self._total_s += time.monotonic() - since_s

        return wait
