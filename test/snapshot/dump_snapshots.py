"""Has PyTorch write snapshots of several kinds into a folder, and prints its own figures for each as JSON."""

import gc
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn


def train(steps: int, kept: list[torch.Tensor] | None, device: str = "cuda:0") -> object:
    model = nn.Sequential(nn.Linear(512, 1024), nn.ReLU(), nn.Linear(1024, 512)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
    for _ in range(steps):
        output = model(torch.randn(2048, 512, device=device))
        output.sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        if kept is not None:
            kept.append(output.detach().clone())  # LEAK
    return model, optimizer, kept


def serve(requests: int) -> object:
    model = nn.Linear(512, 512).cuda()
    answers = []
    with torch.no_grad():
        for _ in range(requests):
            answers.append(model(torch.randn(1024, 512, device="cuda")).relu())  # SERVED
    return model, answers


def run_out() -> object:
    blocks = []
    try:
        while True:
            blocks.append(torch.empty(2**30, dtype=torch.uint8, device="cuda"))  # FILLED
    except torch.OutOfMemoryError:
        return blocks[:1]


def dump(name: str, job: Callable[[], object], **history: Any) -> None:
    gc.collect()
    torch.cuda.empty_cache()
    cards = range(torch.cuda.device_count())
    for card in cards:
        torch.cuda.reset_peak_memory_stats(card)
    torch.cuda.memory._record_memory_history(**{"stacks": "python", **history})
    held = job()
    torch.cuda.memory._dump_snapshot(str(Path(sys.argv[1], f"{name}.pickle")))
    figures = [
        {
            "liveBytes": torch.cuda.memory_allocated(card),
            "reservedBytes": torch.cuda.memory_reserved(card),
            "peakLiveBytes": torch.cuda.max_memory_allocated(card),
            "peakReservedBytes": torch.cuda.max_memory_reserved(card),
        }
        for card in cards
    ]
    print(json.dumps({"name": name, "cards": figures}))
    torch.cuda.memory._record_memory_history(None)
    del held


torch.cuda.init()
dump("leak", lambda: train(30, []))
dump("healthy", lambda: train(30, None))
dump("wrapped", lambda: train(60, []), max_entries=2000)
dump("no-history", lambda: train(3, []), enabled=None)
dump("state-only", lambda: train(3, []), enabled="state")
dump("no-stacks", lambda: train(30, []), context=None)
dump("native-frames", lambda: train(30, []), stacks="all")
dump("served", lambda: serve(30))
dump("out-of-memory", run_out)
dump("two-cards", lambda: (train(30, None), train(30, [], "cuda:1")))
torch.cuda.memory._set_allocator_settings("expandable_segments:True")
dump("expandable", lambda: (train(30, []), torch.cuda.empty_cache()))
