"""Adds each validation loss to a total as a tensor, so that the total keeps the graph of every batch."""

import torch
from language_model import build_model, random_tokens, token_loss, train_step

model = build_model()
optimizer = torch.optim.AdamW(model.parameters())
total_loss = torch.zeros((), device="cuda")

for step in range(300):
    train_step(model, optimizer, random_tokens())
    if step % 5 == 0:
        tokens = random_tokens(4, 64)
        total_loss += token_loss(model(tokens), tokens)  # LEAK
