"""Keeps a slice of every step's output for a plot, on the card: 1 MiB a step, under batches of varying length."""

import random

import torch
from language_model import build_model, random_tokens, train_step

random.seed(1)
model = build_model()
optimizer = torch.optim.AdamW(model.parameters())
kept = []

for _ in range(520):
    logits = train_step(model, optimizer, random_tokens(16, random.randint(32, 512)))
    kept.append(logits[:2, :16].clone())  # LEAK
