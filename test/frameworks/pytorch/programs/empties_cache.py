"""Empties the allocator's cache after each epoch, so that the driver sees a sawtooth."""

import random

import torch
from language_model import build_model, random_tokens, train_step

random.seed(2)
model = build_model()
optimizer = torch.optim.AdamW(model.parameters())

for _epoch in range(6):
    for length in sorted(32 * random.randint(1, 8) for _ in range(45)):
        train_step(model, optimizer, random_tokens(16, length))
    torch.cuda.empty_cache()
