"""Pads each batch only to its own longest sequence, so that the allocator's cache grows in fits."""

import random

import torch
from language_model import build_model, random_tokens, train_step

random.seed(1)
model = build_model()
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(300):
    train_step(model, optimizer, random_tokens(16, random.randint(32, 512)))
