"""Copies the weights after each epoch, in place of the last copy."""

import torch
from language_model import build_model, random_tokens, train_step

model = build_model(words=32000)
optimizer = torch.optim.AdamW(model.parameters())

for _epoch in range(8):
    for _ in range(35):
        train_step(model, optimizer, random_tokens())
    best = {name: value.clone() for name, value in model.state_dict().items()}

model.load_state_dict(best)
