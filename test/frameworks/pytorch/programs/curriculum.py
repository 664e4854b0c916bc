"""Trains on ever longer sequences, up to a limit. Few cached blocks fit the next step, so the cache fills the card."""

import torch
from language_model import build_model, random_tokens, train_step

model = build_model()
optimizer = torch.optim.AdamW(model.parameters())

for step in range(400):
    train_step(model, optimizer, random_tokens(16, min(32 + 2 * step, 512)))
