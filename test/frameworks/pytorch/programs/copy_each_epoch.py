"""Copies the weights after each epoch, and keeps every copy on the card."""

import torch
from language_model import build_model, random_tokens, train_step

model = build_model(words=32000)
optimizer = torch.optim.AdamW(model.parameters())
best = []

for _epoch in range(24):
    for _ in range(22):
        train_step(model, optimizer, random_tokens())
    best.append({name: value.clone() for name, value in model.state_dict().items()})  # LEAK
