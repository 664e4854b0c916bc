"""The agent's own thread, and its last call before the interpreter is torn down."""

from __future__ import annotations

import _thread
import atexit
import signal
import sys
from collections.abc import Callable

from .originals import os, time
from .protocol import USAGE_INTERVAL_S

# A tick that is stuck in a framework must not keep the job from ending.
_LONGEST_EXIT_WAIT_S = 2


class Timer:
    """Calls `tick` ten times a second, then `finish` once. Neither is called in a forked child."""

    def __init__(self, tick: Callable[[], None], finish: Callable[[], None]) -> None:
        self._tick = tick
        self._finish = finish
        self._pid = os.getpid()
        self._stopped = False
        self._ticking = _thread.allocate_lock()
        atexit.register(self._stop)
        # A process that multiprocessing forked ends with os._exit, after only that module's own finalizers.
        multiprocessing = sys.modules.get("multiprocessing.util")
        if multiprocessing:
            multiprocessing.Finalize(None, self._stop, exitpriority=0)
        # Unlike one of threading's, this thread is not among those that a job can list, count or join.
        _thread.start_new_thread(self._run, ())

    def _run(self) -> None:
        if hasattr(signal, "pthread_sigmask"):
            signal.pthread_sigmask(signal.SIG_BLOCK, range(1, signal.SIGSYS + 1))
        while True:
            time.sleep(USAGE_INTERVAL_S)
            with self._ticking:
                if self._stopped:
                    return
                self._tick()

    def _stop(self) -> None:
        if self._stopped or self._pid != os.getpid():
            return
        self._stopped = True
        # A thread that is still inside a framework's C++ when Python ends can abort the process.
        if self._ticking.acquire(timeout=_LONGEST_EXIT_WAIT_S):
            self._ticking.release()
            self._finish()
