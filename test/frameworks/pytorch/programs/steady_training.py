"""Trains on batches of one size, and logs the loss as a number."""

import torch
from language_model import batch_size_argument, build_model, random_tokens, token_loss

batch_size = batch_size_argument()
model = build_model()
optimizer = torch.optim.AdamW(model.parameters())
losses = []

for _ in range(250):
    tokens = random_tokens(batch_size, 256)
    optimizer.zero_grad()
    loss = token_loss(model(tokens), tokens)
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
