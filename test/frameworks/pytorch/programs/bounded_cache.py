"""Caches attention masks by length, and keeps only the most recent."""

import random
from functools import lru_cache

import torch
from language_model import build_model, random_tokens, train_step


@lru_cache(maxsize=32)
def mask_for(length: int) -> torch.Tensor:
    return torch.ones(16, length, length, device="cuda")


random.seed(1)
model = build_model()
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(300):
    length = random.randint(200, 256)
    mask_for(length)
    train_step(model, optimizer, random_tokens(16, length))
