"""Prints the CPU time of each step of a job. It waits for a line first, so that two start together."""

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
parser.add_argument("--infer", action="store_true")
parser.add_argument("--live-tensors", type=int, default=0)
options = parser.parse_args()

with torch.device("cuda"):
    blocks = [nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True) for _ in range(options.layers)]
    model = nn.Sequential(*blocks)
optimizer = None if options.infer else torch.optim.AdamW(model.parameters())
live = [torch.empty(64, device="cuda") for _ in range(options.live_tensors)]
kept = []


def step() -> None:
    with torch.set_grad_enabled(optimizer is not None):
        output = model(torch.randn(8, 128, 256, device="cuda"))
    if optimizer:
        output.sum().backward()
        optimizer.step()
        optimizer.zero_grad()


for _ in range(3):
    step()
if options.history:
    torch.cuda.memory._record_memory_history(max_entries=100_000)

# Two jobs that share one core meet the same caches, clock and neighbours.
core = min(os.sched_getaffinity(0))
for thread in os.listdir("/proc/self/task"):
    os.sched_setaffinity(int(thread), {core})
print("ready", flush=True)
sys.stdin.readline()

steps = []
for _ in range(options.steps):
    start = time.process_time()
    step()
    if options.leak:
        kept.append(torch.empty(2**20, dtype=torch.uint8, device="cuda"))
    steps.append({"cpuMs": (time.process_time() - start) * 1000, "hadStacks": torch._C._cuda_isHistoryEnabled()})
print(json.dumps(steps))
