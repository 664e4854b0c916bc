"""Runs an unedited PyTorch program as if on a smaller, slower card: `confine.py POOL_BYTES PAUSE_MS PROGRAM [ARGS]`."""

import os
import sys
import time
import types

import torch


def limit_pool(pool_bytes: int) -> None:
    """PyTorch's allocator then runs out of memory at that size, as it would on a full card."""
    total_bytes = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction(min(1.0, pool_bytes / total_bytes))


def limit_pace(pause_seconds: float) -> None:
    """Each call of a module waits its turn. A card that is slow enough by itself never waits."""
    due = 0.0

    def wait(_module: torch.nn.Module, _inputs: object) -> None:
        nonlocal due
        # The turns that pass in a backward pass count, but not those of a long stall.
        due = max(due + pause_seconds, time.perf_counter() - 0.1)
        time.sleep(max(0.0, due - time.perf_counter()))

    torch.nn.modules.module.register_module_forward_pre_hook(wait)


def run_as_main(path: str) -> None:
    """Unlike runpy, this leaves the program's variables alive until Python ends."""
    sys.path[0] = os.path.dirname(path)
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = path
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec")
    exec(code, main.__dict__)


if __name__ == "__main__":
    _, pool_bytes, pause_ms, *sys.argv = sys.argv
    limit_pool(int(pool_bytes))
    limit_pace(float(pause_ms) / 1000)
    run_as_main(sys.argv[0])
