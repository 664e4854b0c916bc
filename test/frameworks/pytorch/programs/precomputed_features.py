"""Runs a frozen encoder over the whole data set, keeps the features on the card, and trains a head on them."""

import torch
from language_model import WIDTH, build_model, random_tokens, token_loss
from torch import nn

encoder = build_model()[:-1]
with torch.no_grad():
    batches = [random_tokens() for _ in range(200)]
    features = [encoder(tokens) for tokens in batches]

head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 8000)).cuda()
optimizer = torch.optim.AdamW(head.parameters())
for _epoch in range(5):
    for inputs, tokens in zip(features, batches, strict=True):
        token_loss(head(inputs), tokens).backward()
        optimizer.step()
        optimizer.zero_grad()
