"""Tells `gpuscope run` about phases, steps and PyTorch's live memory. Without it, these do nothing."""

import json
import os

import torch


def send(**event: object) -> None:
    if path := os.environ.get("GPUSCOPE_EVENTS"):
        with open(path, "a") as file:
            file.write(json.dumps({**event, "pid": os.getpid()}) + "\n")


def phase(name: str) -> None:
    send(phase=name)


def step(number: int) -> None:
    send(step=number, counter="liveBytes", value=torch.cuda.memory_allocated(), cudaIndex=torch.cuda.current_device())
