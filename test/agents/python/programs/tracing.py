"""Jobs that are told their batch size."""

import torch
from common import MIB, batch, block, collector, small_model, train_step, until_listed
from torch import nn

SCENARIOS, scenario = collector()
ROWS = 65536


def history_is_on():
    torch.empty(1, device="cuda")
    return len(torch.cuda.memory._snapshot()["device_traces"][0]) > 0


def peak_of_training(rows):
    model = small_model()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(4):
        train_step(model, optimizer, rows)
    return {"peak": torch.cuda.max_memory_allocated(), "recording": history_is_on()}


@scenario
def trains():
    return peak_of_training(ROWS)


@scenario
def trains_on_more():
    return peak_of_training(10 * ROWS)


@scenario
def evaluates_first():
    model = small_model()
    with torch.no_grad():
        for _ in range(5):
            model(batch(ROWS))
    return peak_of_training(ROWS)


@scenario
def records_history():
    torch.cuda.memory._record_memory_history()
    return peak_of_training(ROWS)


@scenario
def leaks_at_once():
    model, kept = small_model(), []
    optimizer = torch.optim.Adam(model.parameters())
    for _ in until_listed():
        train_step(model, optimizer)
        kept.append(block(64))
    return {}


@scenario
def dies_half_way():
    torch.cuda.set_per_process_memory_fraction(1 / 16)
    with torch.device("cuda"):
        model = nn.Sequential(*[module for _ in range(40) for module in (nn.Linear(256, 256), nn.ReLU())])
    optimizer = torch.optim.Adam(model.parameters())
    try:
        train_step(model, optimizer, 1024 * 256)
    except torch.cuda.OutOfMemoryError:
        return {"activationBytes": 40 * 256 * MIB}
