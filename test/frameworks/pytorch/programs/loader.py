"""Trains from a DataLoader whose samples are slow to read. With enough workers, the card never waits for them."""

import argparse
import time

import torch
from language_model import build_model, train_step
from torch.utils.data import DataLoader, Dataset


class RemoteText(Dataset[torch.Tensor]):
    def __init__(self, size: int, latency: float) -> None:
        self.size = size
        self.latency = latency

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(self.latency)
        return torch.full((128,), index % 8000)


parser = argparse.ArgumentParser()
parser.add_argument("--workers", type=int)
parser.add_argument("--steps", type=int)
options = parser.parse_args()

model = build_model(layers=8)
optimizer = torch.optim.AdamW(model.parameters())
data = RemoteText(size=16 * options.steps, latency=0.05)

for tokens in DataLoader(data, batch_size=16, num_workers=options.workers, pin_memory=True):
    train_step(model, optimizer, tokens.cuda(non_blocking=True))
