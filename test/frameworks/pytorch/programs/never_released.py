"""Deletes its model after training, and goes on to other work. The allocator's cache keeps the card's memory."""

import time

import torch
from language_model import build_model, random_tokens, train_step

model = build_model(words=32000)
optimizer = torch.optim.AdamW(model.parameters())

for _ in range(80):
    train_step(model, optimizer, random_tokens(48))

del model, optimizer
time.sleep(20)  # Uploading the results.
