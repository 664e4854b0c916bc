"""Runs a program, and prints what PyTorch's own allocator says grew in it: `python witness.py PROGRAM [ARGS]`.

It shares nothing with gpuscope, so that it can check a job's truth.
"""

import json
import os
import runpy
import sys
from collections import Counter
from typing import Any

import torch

FOLDER = os.path.dirname(os.path.abspath(sys.argv[1]))

model_type: type | None = None
live_bytes: list[int] = []
bytes_by_line: list[Counter[str]] = []


def read_bytes_by_line() -> Counter[str]:
    """Live bytes under the innermost of the program's own frames."""
    totals: Counter[str] = Counter()
    snapshot: Any = torch.cuda.memory._snapshot()
    for segment in snapshot["segments"]:
        for block in segment["blocks"]:
            own = [frame for frame in block["frames"] if frame["filename"].startswith(FOLDER)]
            if own and block["state"] == "active_allocated":
                totals[f"{os.path.basename(own[0]['filename'])}:{own[0]['line']}"] += block["requested_size"]
    return totals


def before_forward(module: torch.nn.Module, _inputs: object) -> None:
    """Reads as the outermost module is called, when the last step's activations are gone."""
    global model_type
    if model_type is None:
        model_type = type(module)
        torch.cuda.memory._record_memory_history("state", context="state", stacks="python")
    if type(module) is not model_type:
        return
    live_bytes.append(torch.cuda.memory_allocated())
    if len(live_bytes) % 5 == 0:
        bytes_by_line[1:] = [read_bytes_by_line()]


def describe_growth() -> dict[str, object]:
    """Compares the lowest readings of the run's last two fifths, and its first and last snapshots."""
    fifth = len(live_bytes) // 5
    if fifth < 2:
        return {"growthBytes": 0, "line": None}
    grown = bytes_by_line[-1] - bytes_by_line[0]
    return {
        "growthBytes": min(live_bytes[-fifth:]) - min(live_bytes[-2 * fifth : -fifth]),
        "line": max(grown, key=lambda line: grown[line], default=None),
    }


torch.nn.modules.module.register_module_forward_pre_hook(before_forward)
sys.argv = sys.argv[1:]
sys.path[0] = FOLDER
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    os.write(1, f"\nwitness: {json.dumps(describe_growth())}\n".encode())
