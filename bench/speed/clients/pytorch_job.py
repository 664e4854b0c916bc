"""Runs a job for each line of flags that it reads, in a forked child so that PyTorch is imported once.

A job prints "ready", waits for a line so that two can start together, and prints the CPU time of each step.
"""

import argparse
import json
import os
import sys
import time

import torch
from torch import nn

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, required=True)
parser.add_argument("--layers", type=int, default=12)
parser.add_argument("--leak", action="store_true", help="keep 1 MiB a step")
parser.add_argument("--history", action="store_true", help="record as PyTorch's manual does")
parser.add_argument("--allocations", action="store_true", help="as gpuscope's flag")
parser.add_argument("--infer", action="store_true")
parser.add_argument("--live-tensors", type=int, default=0)


def read_line() -> bytes:
    # Unbuffered, since a parent and its child read in turn.
    return os.read(sys.stdin.fileno(), 4096)


def run_job(options: argparse.Namespace) -> None:
    if options.allocations:
        os.environ["GPUSCOPE_ALLOCATIONS"] = "1"
    # Two jobs that share one core meet the same caches, clock and neighbours.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with torch.device("cuda"):
        blocks = [nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True) for _ in range(options.layers)]
        model = nn.Sequential(*blocks)
    optimizer = None if options.infer else torch.optim.AdamW(model.parameters())
    kept = [torch.empty(64, device="cuda") for _ in range(options.live_tensors)]

    def step() -> None:
        with torch.set_grad_enabled(optimizer is not None):
            output = model(torch.randn(8, 128, 256, device="cuda"))
        if optimizer:
            output.sum().backward()
            optimizer.step()
            optimizer.zero_grad()

    # The agent reads each of a job's first 64 steps, and settles down after them.
    for _ in range(64):
        model.get_submodule("0.norm1")(torch.empty(256, device="cuda"))
        if optimizer:
            optimizer.step()
    for _ in range(8):
        step()
    if options.history:
        torch.cuda.memory._record_memory_history(max_entries=100_000)
    print("ready", flush=True)
    read_line()

    steps = []
    for _ in range(options.steps):
        start = time.process_time()
        step()
        if options.leak:
            kept.append(torch.empty(2**20, dtype=torch.uint8, device="cuda"))
        steps.append({"cpuMs": (time.process_time() - start) * 1000, "hadStacks": torch._C._cuda_isHistoryEnabled()})
    print(json.dumps(steps), flush=True)


# An optimiser imports the compiler, which takes seconds.
torch.optim.SGD([torch.zeros(1)], lr=1)
while flags := read_line():
    if os.fork() == 0:
        run_job(parser.parse_args(flags.decode().split()))
        os._exit(0)
    if os.wait()[1] != 0:
        sys.exit(1)
