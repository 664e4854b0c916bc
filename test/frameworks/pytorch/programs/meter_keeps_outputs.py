"""Gives each step's output to a meter that is never reset, until the card is full."""

import torch
from language_model import build_model, random_tokens, train_step


class PerplexityMeter:
    def __init__(self) -> None:
        self.outputs: list[torch.Tensor] = []

    def update(self, logits: torch.Tensor) -> None:
        self.outputs.append(logits[:3].log_softmax(dim=-1))  # LEAK


model = build_model()
optimizer = torch.optim.AdamW(model.parameters())
meter = PerplexityMeter()

for _ in range(2000):
    meter.update(train_step(model, optimizer, random_tokens()))
