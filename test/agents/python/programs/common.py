"""What the scenarios share. They wait for what the agent has written, and never for a time."""

import json
import os
import time

import torch
from torch import nn

MIB = 2**20


def collector():
    scenarios = {}

    def scenario(function):
        scenarios[function.__name__] = function
        return function

    return scenarios, scenario


def block(mib=1, device="cuda"):
    return torch.empty(int(mib * MIB), dtype=torch.uint8, device=device)


def small_model():
    return nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 256)).cuda()


def batch(rows=64):
    return torch.empty(rows, 256, device="cuda")


def train_step(model, optimizer, rows=64):
    model(batch(rows)).sum().backward()
    optimizer.step()
    optimizer.zero_grad(set_to_none=True)


class Inbox:
    """The messages of this process, so far."""

    def __init__(self):
        self._file = open(os.environ["GPUSCOPE_AGENT_EVENTS"])  # noqa: SIM115
        self._rest = ""
        self._messages = []

    def of(self, kind):
        *lines, self._rest = (self._rest + self._file.read()).split("\n")
        self._messages += [json.loads(line) for line in lines if line.startswith(f'{{"pid":{os.getpid()},')]
        return [message[kind] for message in self._messages if kind in message]


def until(condition):
    """Counts the turns of a loop, which are slow enough for the agent to read each."""
    for turn in range(5000):
        if condition():
            return
        yield turn
        time.sleep(0.01)
    raise TimeoutError("the agent never sent it")


def until_sent(kind, count, condition=lambda fields: True):
    inbox = Inbox()
    return until(lambda: sum(map(condition, inbox.of(kind))) >= count)


def until_boundaries(count):
    return until_sent("usage", count, lambda usage: usage["atBoundary"])


def until_listed(count=3):
    return until_sent("sites", count)
