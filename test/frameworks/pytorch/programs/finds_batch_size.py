"""Halves the batch until a step fits, and prints each error on the way. Then it trains to the end."""

import sys

import torch
from language_model import build_model, random_tokens, train_step

model = build_model()
optimizer = torch.optim.AdamW(model.parameters())
batch_size = 512

while True:
    try:
        train_step(model, optimizer, random_tokens(batch_size, 512))
        break
    except torch.OutOfMemoryError as error:
        print(f"Batch {batch_size} is too large: {error}", file=sys.stderr)
        batch_size //= 2
    optimizer.zero_grad()
    torch.cuda.empty_cache()

for _ in range(200):
    train_step(model, optimizer, random_tokens(batch_size, 512))
