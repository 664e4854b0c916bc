"""Validates after each epoch, on larger batches and with no graph."""

import torch
from language_model import build_model, random_tokens, token_loss, train_step

model = build_model()
optimizer = torch.optim.AdamW(model.parameters())
history = []

for _epoch in range(6):
    model.train()
    for _ in range(40):
        train_step(model, optimizer, random_tokens())
    model.eval()
    with torch.no_grad():
        batches = (random_tokens(64, 256) for _ in range(20))
        history.append(sum(token_loss(model(tokens), tokens).item() for tokens in batches))
